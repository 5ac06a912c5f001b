"""Intervals and paired tests. Copies are not independent, so whole groups are resampled.

Predictions have the shape (seeds, items), and a score is the mean over the seeds.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from pipeline.statistics.scores import METRICS, metric, tallies, widened, with_intervals

RESAMPLES, AT_ONCE = 4000, 200
SCORE_COLUMNS = with_intervals(*METRICS)


def _by_group(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int) -> sparse.csr_matrix:
    """A row of tallies for each group, flattened from (seeds, 3, classes)."""
    rows, every = np.unique(groups, return_inverse=True)[1], np.ones(len(truth))
    parts = [
        sparse.csr_matrix((counted.astype(float), (rows, labels)), shape=(rows.max() + 1, classes))
        for one_seed in predicted
        for labels, counted in ((truth, truth == one_seed), (one_seed, every), (truth, every))
    ]
    return sparse.hstack(parts, format="csr")


def _score(name: str, flat: np.ndarray, classes: int) -> np.ndarray:
    return metric(name, np.asarray(flat).reshape(len(flat), -1, 3, classes)).mean(axis=1)


def _randoms() -> Iterator[np.random.Generator]:
    return (np.random.default_rng(part) for part in range(RESAMPLES // AT_ONCE))


def interval(name: str, truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int) -> list[float]:
    """The 95% percentile bootstrap interval."""
    counts = _by_group(truth, predicted, groups, classes)
    size = counts.shape[0]
    # Most groups have the same tallies as many others, so a resample need only say how many of each kind it holds.
    signatures = counts @ np.random.default_rng(0).integers(2**32, size=counts.shape[1])
    _, firsts, frequencies = np.unique(signatures, return_index=True, return_counts=True)
    kinds = counts[firsts]
    draws = (random.multinomial(size, frequencies / size, AT_ONCE) for random in _randoms())
    low, high = np.quantile(np.concatenate([_score(name, draw @ kinds, classes) for draw in draws]), [0.025, 0.975])
    # With every answer right, or every one wrong, it would have no width. The exact binomial bound stands in.
    return widened(low, high, size)


def score_columns(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int) -> dict[str, float]:
    """The scores of one prediction for each item, with their intervals, as SCORE_COLUMNS."""
    counts = tallies(truth, predicted, classes)
    values = [
        value
        for name in METRICS
        for value in (float(metric(name, counts)), *interval(name, truth, predicted[None], groups, classes))
    ]
    return dict(zip(SCORE_COLUMNS, values, strict=True))


def paired_test(
    name: str, truth: np.ndarray, first: np.ndarray, second: np.ndarray, groups: np.ndarray, classes: int
) -> tuple[float, float]:
    """The first's lead, and its two-sided p-value when the two methods' answers for each group may be swapped."""
    ours, theirs = (_by_group(truth, side, groups, classes) for side in np.broadcast_arrays(first, second))
    change, totals = theirs - ours, [np.asarray(side.sum(axis=0)) for side in (ours, theirs)]

    def lead(moved: np.ndarray) -> np.ndarray:
        return _score(name, totals[0] + moved, classes) - _score(name, totals[1] - moved, classes)

    seen = float(lead(np.zeros(1))[0])
    leads = np.concatenate([lead((random.random((AT_ONCE, ours.shape[0])) < 0.5) @ change) for random in _randoms()])
    return seen, float(1 + (np.abs(leads) >= abs(seen) - 1e-12).sum()) / (1 + RESAMPLES)


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false claim among them stays at the stated level."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
