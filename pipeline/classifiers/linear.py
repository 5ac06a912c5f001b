"""Penalised linear models on stacked views, by L-BFGS. Sparse blocks are centred without being filled in."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from pipeline.matrices import Stacked

# Scores and one-hot targets, both (items, columns), give the summed loss and its slope in the scores.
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
    slope = np.minimum(2 * shortfall, 1)
    return float((slope * (shortfall - slope / 4)).sum(dtype=np.float64)), -signs * slope


class LinearProblem:
    """Minimises loss + |weights|^2 / 2C, on features divided by `scale`. Each solution starts the next."""

    def __init__(self, features: Stacked, targets: np.ndarray, loss: Loss, scale: float) -> None:
        self.features, self.targets, self.loss, self.scale = features, targets, loss, np.float32(scale)
        self.means = features.means()
        self.point = np.zeros((features.width + 1, targets.shape[1]))

    def _affine(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = point[:-1].astype(np.float32) / self.scale
        return weights, (BIAS_UNIT * point[-1] - self.means @ weights).astype(np.float32)

    def solve(self, strength: float, tolerance: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias for the features as given. `strength` is scikit-learn's C."""

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            point = flat.reshape(self.point.shape)
            weights, bias = self._affine(point)
            value, slopes = self.loss(self.features @ weights + bias, self.targets)
            total = slopes.sum(axis=0)
            gradient = np.empty_like(point)
            gradient[:-1] = (self.features.transposed_times(slopes) - np.outer(self.means, total)) / self.scale
            gradient[:-1] += point[:-1] / strength
            gradient[-1] = BIAS_UNIT * total
            return value + np.square(point[:-1]).sum() / (2 * strength), gradient.ravel()

        options = {"maxiter": 200, "ftol": tolerance, "maxcor": 6}
        found = minimize(objective, self.point.ravel(), jac=True, method="L-BFGS-B", options=options)
        self.point = found.x.reshape(self.point.shape)
        return self._affine(self.point)
