"""The leading principal axes of views side by side, without centring a sparse view in memory."""

from typing import TypedDict

import numpy as np
from scipy.linalg import eigh, lu, qr

from pipeline.matrices import Matrix, Stacked, dense

# A variance below this share of the first is rounding error.
RANK_TOLERANCE = 1e-6


class Axes(TypedDict):
    axes: np.ndarray  # (columns, found), where found is at most the data's rank
    variances: np.ndarray


def principal_axes(views: dict[str, Matrix], count: int, seed: int) -> Axes:
    """Exact for few rows, and otherwise by randomised subspace iteration (Halko et al. 2011)."""
    data = Stacked(list(views.values()))
    means = data.means()

    def times(right: np.ndarray) -> np.ndarray:
        return data @ right - means @ right

    def transposed_times(right: np.ndarray) -> np.ndarray:
        return data.transposed_times(right) - np.outer(means, right.sum(axis=0))

    width = min(count + max(10, count // 20), data.width)
    if len(data) <= 2 * width:
        projected = (np.hstack([dense(block) for block in data.blocks]) - means).T
    else:
        sketch = times(np.random.default_rng(seed).standard_normal((data.width, width), dtype=np.float32))
        # A wide sketch already holds the leading axes, and its last ones are too alike to be worth telling apart.
        for _ in range(3 if width < 1000 else 1):
            sketch = times(transposed_times(lu(sketch, permute_l=True, overwrite_a=True, check_finite=False)[0]))
        projected = transposed_times(qr(sketch, mode="economic", overwrite_a=True, check_finite=False)[0])
    values, vectors = _leading(projected.T @ projected, count)
    return {"axes": _signed(projected @ (vectors / np.sqrt(values))), "variances": values / len(data)}


def axes_of_covariance(covariance: np.ndarray, count: int) -> Axes:
    values, vectors = _leading(covariance.copy(), count)
    return {"axes": _signed(vectors.copy()), "variances": values.copy()}


def _leading(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    found = min(count, int((values > max(RANK_TOLERANCE * values[-1], 1e-12)).sum()))
    return values[::-1][:found], vectors[:, ::-1][:, :found]


def _signed(axes: np.ndarray) -> np.ndarray:
    """Solvers differ in the signs that they give."""
    axes *= np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1).astype(np.float32)
    return axes
