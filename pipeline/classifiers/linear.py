"""Penalised linear models on stacked views, by L-BFGS. Sparse blocks are centred without being filled in."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from pipeline.matrices import Stacked

# Scores and one-hot targets, both (items, columns), give the summed loss and its gradient in the scores.
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]
# The bias is solved for in this unit, which makes its curvature like that of the leading weights.
BIAS_UNIT = 0.2


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Two classes need one column."""
    return np.eye(classes, dtype=np.float32)[labels][:, 1 if classes == 2 else 0 :]


def log_loss(scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    if scores.shape[1] == 1:
        return float((np.logaddexp(0, scores) - targets * scores).sum(dtype=np.float64)), expit(scores) - targets
    # NumPy reduces a long axis several times faster than a short one.
    logs = log_softmax(np.ascontiguousarray(scores.T), axis=0).T
    return -float((targets * logs).sum(dtype=np.float64)), np.exp(logs) - targets


def smooth_hinge(scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The hinge with its corner rounded, each class against the rest."""
    signs = 2 * targets - 1
    shortfall = np.maximum(1.25 - signs * scores, 0)
    derivative = np.minimum(2 * shortfall, 1)
    return float((derivative * (shortfall - derivative / 4)).sum(dtype=np.float64)), -signs * derivative


class LinearProblem:
    """Minimises loss + |weights|^2 / 2C, on features divided by `scale`. Each solution starts the next."""

    def __init__(self, features: Stacked, targets: np.ndarray, loss: Loss, scale: float) -> None:
        self.features, self.targets, self.loss, self.scale = features, targets, loss, np.float32(scale)
        self.means = features.means()
        self.parameters = np.zeros((features.width + 1, targets.shape[1]))

    def _affine(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = parameters[:-1].astype(np.float32) / self.scale
        return weights, (BIAS_UNIT * parameters[-1] - self.means @ weights).astype(np.float32)

    def solve(self, inverse_penalty: float, tolerance: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias for the features as given. `inverse_penalty` is scikit-learn's C."""

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = flat.reshape(self.parameters.shape)
            weights, bias = self._affine(parameters)
            value, score_gradient = self.loss(self.features @ weights + bias, self.targets)
            bias_gradient = score_gradient.sum(axis=0)
            gradient = np.empty_like(parameters)
            gradient[:-1] = (
                self.features.transposed_times(score_gradient) - np.outer(self.means, bias_gradient)
            ) / self.scale
            gradient[:-1] += parameters[:-1] / inverse_penalty
            gradient[-1] = BIAS_UNIT * bias_gradient
            return value + np.square(parameters[:-1]).sum() / (2 * inverse_penalty), gradient.ravel()

        options = {"maxiter": 200, "ftol": tolerance, "maxcor": 6}
        found = minimize(objective, self.parameters.ravel(), jac=True, method="L-BFGS-B", options=options)
        self.parameters = found.x.reshape(self.parameters.shape)
        return self._affine(self.parameters)
