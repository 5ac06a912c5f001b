"""L-BFGS's directions, in float32. SciPy's works in float64 and with bounds, which took longer than the data did."""

from collections import deque

import numpy as np

REMEMBERED_STEPS = 6


def dot(left: np.ndarray, right: np.ndarray) -> float:
    return float(np.vdot(left, right))


class Curvature:
    """What the last few steps showed of the inverse Hessian."""

    def __init__(self) -> None:
        # Each step, the change in the gradient over it, and their product.
        self._steps: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=REMEMBERED_STEPS)

    def learn(self, step: np.ndarray, change: np.ndarray) -> None:
        if (product := dot(step, change)) > 0:
            self._steps.append((step, change, product))

    def descent(self, gradient: np.ndarray) -> np.ndarray:
        """The two-loop recursion. With no step to go by, it is of length 1 at most."""
        if not self._steps:
            return -gradient / max(dot(gradient, gradient) ** 0.5, 1)
        direction, shares = -gradient, []
        for step, change, product in reversed(self._steps):
            shares.append(dot(step, direction) / product)
            direction -= shares[-1] * change
        _, change, product = self._steps[-1]
        direction *= product / dot(change, change)
        for step, change, product in self._steps:
            direction += (shares.pop() - dot(change, direction) / product) * step
        return direction
