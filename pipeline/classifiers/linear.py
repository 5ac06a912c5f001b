"""Penalised linear models on stacked views, by L-BFGS. Sparse blocks are centred without being filled in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from pipeline.classifiers.curvature import Curvature, dot
from pipeline.matrices import Stacked

# Scores and one-hot targets, both (items, columns), give the summed loss and its gradient in the scores.
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]
# The bias is solved for in this unit, which makes its curvature like that of the leading weights.
BIAS_UNIT = 0.2
MOST_STEPS, MOST_TRIALS = 200, 20
# A step ends where the slope is at most this share of what it was.
FLATTER = 0.3


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Two classes need one column."""
    return np.eye(classes, dtype=np.float32)[labels][:, 1 if classes == 2 else 0 :]


def log_loss(scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    if scores.shape[1] == 1:
        # np.logaddexp, which has no vector form, takes five times as long.
        losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - targets * scores
        return float(losses.sum(dtype=np.float64)), expit(scores) - targets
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
    """Minimises loss + |weights|^2 / 2C, on features divided by `scale`. Each solution starts the next.

    Scores are linear in the weights, so a step multiplies by the features twice, however many lengths it tries.
    """

    def __init__(self, features: Stacked, targets: np.ndarray, loss: Loss, scale: float) -> None:
        self.features, self.targets, self.loss, self.scale = features, targets, loss, np.float32(scale)
        self.means = features.means()
        # The weights, and the bias as the last row.
        self.parameters = np.zeros((features.width + 1, targets.shape[1]), dtype=np.float32)

    def _affine(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = parameters[:-1] / self.scale
        return weights, BIAS_UNIT * parameters[-1] - self.means @ weights

    def _scores(self, parameters: np.ndarray) -> np.ndarray:
        weights, bias = self._affine(parameters)
        return self.features @ weights + bias

    def _gradient(self, score_gradient: np.ndarray, inverse_penalty: float) -> np.ndarray:
        bias_gradient = score_gradient.sum(axis=0)
        of_loss = (self.features.transposed_times(score_gradient) - np.outer(self.means, bias_gradient)) / self.scale
        return np.vstack([of_loss + self.parameters[:-1] / inverse_penalty, BIAS_UNIT * bias_gradient])

    def _line(self, scores: np.ndarray, direction: np.ndarray, inverse_penalty: float) -> Callable[[float], _Point]:
        """The objective along a direction, by the length of the step."""
        change, weights, heading = self._scores(direction), self.parameters[:-1], direction[:-1]
        start, cross, curve = (
            dot(left, right) / inverse_penalty
            for left, right in ((weights, weights), (weights, heading), (heading, heading))
        )

        def at(length: float) -> _Point:
            loss, score_gradient = self.loss(moved := scores + length * change, self.targets)
            value = loss + start / 2 + length * cross + length**2 * curve / 2
            return _Point(length, value, dot(score_gradient, change) + cross + length * curve, moved, score_gradient)

        return at

    def solve(self, inverse_penalty: float, tolerance: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias for the features as given. `inverse_penalty` is scikit-learn's C.

        It stops when a step gains less than `tolerance` of the objective.
        """
        scores, curvature = self._scores(self.parameters), Curvature()
        value, score_gradient = self.loss(scores, self.targets)
        value += dot(self.parameters[:-1], self.parameters[:-1]) / inverse_penalty / 2
        gradient = self._gradient(score_gradient, inverse_penalty)
        for _ in range(MOST_STEPS):
            direction = curvature.descent(gradient)
            point = _search(self._line(scores, direction, inverse_penalty), value, dot(gradient, direction))
            if point is None:
                break
            step = point.length * direction
            self.parameters = self.parameters + step
            if value - point.value <= tolerance * max(value, 1):
                break
            value, scores, before = point.value, point.scores, gradient
            gradient = self._gradient(point.score_gradient, inverse_penalty)
            curvature.learn(step, gradient - before)
        return self._affine(self.parameters)


class _Point(NamedTuple):
    length: float
    value: float
    slope: float
    scores: np.ndarray
    score_gradient: np.ndarray


def _search(line: Callable[[float], _Point], value: float, slope: float) -> _Point | None:
    """A lower point of a convex line where it is flatter, by the secant method. None if rounding hides every one."""
    short, long, length = (0.0, slope), None, 1.0
    for _ in range(MOST_TRIALS if slope < 0 else 0):
        point = line(length)
        if point.value <= value and abs(point.slope) <= -FLATTER * slope:
            return point
        if point.slope < 0:
            short = (length, point.slope)
        else:
            long = (length, point.slope)
        if long:
            length = short[0] + (long[0] - short[0]) * min(max(short[1] / (short[1] - long[1]), 0.1), 0.9)
        else:
            length /= max(1 - point.slope / slope, 0.1)
    return None
