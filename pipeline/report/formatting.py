"""How names, numbers and users' text are written in the report."""

from collections.abc import Mapping
from typing import Any

# A row of one of the studies' tables.
Row = Mapping[str, Any]

# In the order of the tables' rows.
METHOD_TITLES = {
    "majority": "Majority class",
    "baseline": "TF-IDF baseline",
    "single_view": "Chosen single view",
    "side_by_side": "Views side by side",
    "pca": "PCA",
    "grid": "Chosen autoencoder",
    "all_views": "All views in the subsets' autoencoder",
    "subset": "Chosen subset of views",
    "all_views_alike": "All views, with that subset's classifier",
    "probe": "Probe",
    "mvir": "MViR",
    "detector_baseline": "TF-IDF baseline, on the detector's rows",
    "detector": "Detector",
}
METRIC_TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
WHO_LEARNED_FROM_WHAT = (
    "The last two rows learned from the training and validation items, and the others from the training items "
    "alone, so compare within each set."
)
SCORE, SHARE = ".3f", ".1%"


def target_title(dataset: str, target: str) -> str:
    """Most datasets have only the target `label`."""
    return dataset if target == "label" else f"{dataset} ({target})"


def number(value: float | None, form: str = SCORE) -> str:
    """Blank where it is not defined."""
    return "" if value is None else format(value, form)


def with_spread(row: Row, column: str) -> str:
    """With the spread over seeds, if it would show."""
    spread = round(row.get(f"{column}_sd") or 0, 3)
    return number(row[column]) + (f" ± {number(spread)}" if spread else "")


def span(low: float, high: float, *, form: str = SCORE) -> str:
    return f"({number(low, form)} to {number(high, form)})"


def with_interval(row: Row, column: str, form: str = SCORE) -> str:
    """From the column, and those that end in `_low` and `_high`."""
    if row[column] is None:
        return ""
    return f"{number(row[column], form)} {span(row[f'{column}_low'], row[f'{column}_high'], form=form)}"


def backbones(tuned_layers: int) -> str:
    if not tuned_layers:
        return "frozen backbones"
    return f"the top {'layer' if tuned_layers == 1 else f'{tuned_layers} layers'} of each backbone tuned"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shortened(text: str, length: int = 220) -> str:
    return text if len(text) <= length else text[:length] + "…"
