"""Classification scores from counts, so that thousands of cells and resamples cost little."""

import numpy as np

METRICS = ("accuracy", "macro_f1")


def with_intervals(*names: str) -> list[str]:
    """A table's columns for these figures."""
    return [name + end for name in names for end in ("", "_low", "_high")]


def widened(low: float, high: float, groups: int) -> list[float]:
    """A 95% interval that rules out no share which the exact binomial one would allow if no group, or every
    group, had shown the event."""
    bound = 0.025 ** (1 / groups)
    return [min(float(low), bound), max(float(high), 1 - bound)]


def tallies(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(3, classes): how often each class is rightly predicted, predicted, and true."""
    return np.stack([np.bincount(part, minlength=classes) for part in (truth[truth == predicted], predicted, truth)])


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, 1)


def metric(name: str, counts: np.ndarray) -> np.ndarray:
    """From tallies of shape (..., 3, classes). Macro-F1 is over the classes that are true or predicted."""
    right, predicted, true = np.moveaxis(counts, -2, 0)
    if name == "accuracy":
        return _ratio(right.sum(axis=-1), true.sum(axis=-1))
    return _ratio(_ratio(2 * right, predicted + true).sum(axis=-1), (predicted + true > 0).sum(axis=-1))


def all_scores(truth: np.ndarray, predicted: np.ndarray, classes: list[str]) -> dict[str, float]:
    right, said, true = counts = tallies(truth, predicted, len(classes))
    each = {"precision": _ratio(right, said), "recall": _ratio(right, true), "f1": _ratio(2 * right, said + true)}
    return {name: float(metric(name, counts)) for name in METRICS} | {
        f"{name}_{label}": float(values[number])
        for number, label in enumerate(classes)
        for name, values in each.items()
    }


def reliability(truth: np.ndarray, probabilities: np.ndarray, bins: int = 10) -> np.ndarray:
    """(bins in use, 3): items, mean stated probability and observed share, in bins of equal width.

    For two classes the probability is the first class's. For more, it is that of the likeliest class.
    """
    called = np.zeros(len(truth), dtype=int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(truth)), called]
    places = np.minimum((stated * bins).astype(int), bins - 1)
    sizes, *sums = (np.bincount(places, weights, bins) for weights in (None, stated, truth == called))
    return np.stack([sizes, *(_ratio(part, sizes) for part in sums)], axis=1)[sizes > 0]


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    sizes, stated, observed = reliability(truth, probabilities).T
    return float(np.average(np.abs(stated - observed), weights=sizes))
