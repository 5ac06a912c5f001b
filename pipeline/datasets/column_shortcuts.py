"""Columns of metadata that nearly give the label, as ISOT's `subject` does."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from pipeline.datasets.shortcuts import ALARMING, LEAST_ITEMS, Rule
from pipeline.items.columns import column_kind, numbers_of, quantile_edges, tidy_cells
from pipeline.items.dataset import METADATA

BINS = 20
BLANK = "(blank)"


def telling_columns(items: pl.DataFrame, columns: list[str], targets: list[str]) -> Iterator[Rule]:
    for name in columns:
        values = _values(items[METADATA + name].to_list())
        owners = np.repeat(np.arange(len(values)), list(map(len, values)))
        flat = pl.Series([value for cell in values for value in cell])
        numbered = flat.rank("dense").to_numpy()
        for target in targets:
            sizes = sorted(Counter(items[target]).items())
            judged = [label for label, size in sizes if LEAST_ITEMS <= size <= len(items) - LEAST_ITEMS]
            strengths = {label: _strength(owners, numbered, (items[target] == label).to_numpy()) for label in judged}
            if not strengths or (strength := max(strengths.values())) < ALARMING:
                continue
            label = max(strengths, key=strengths.__getitem__)
            is_label = (items[target] == label).to_numpy()[owners]
            inside, outside = Counter(flat.filter(is_label)), Counter(flat.filter(~is_label))
            value = max(inside | outside, key=lambda value: abs(inside[value] - outside[value]))
            yield {
                "target": target,
                "kind": "column",
                "column": name,
                "label": label,
                "strength": round(strength, 3),
                "summary": f"The column {name!r} gives the label away: alone, it tells {label} items from the rest "
                f"with a balanced accuracy of {strength:.2f}. It is {value[:40]!r} in {inside[value]:,} of them and in "
                f"{outside[value]:,} others. Unless new items will be like that, make it a --slice.",
            }


def _values(cells: list[list[str]]) -> list[list[str]]:
    """At least one for each item. A number stands for its range."""
    kind = column_kind(cells)
    tidied = tidy_cells(cells, kind)
    if kind != "number":
        return [cell or [BLANK] for cell in tidied]
    numbers = numbers_of(tidied)
    edges = quantile_edges(numbers, BINS)
    ranges = [f"{edges[0]:g}", *(f"over {low:g}, up to {high:g}" for low, high in pairwise(edges)), BLANK]
    return [[ranges[place]] for place in np.searchsorted(edges, numbers)]


def _strength(owners: np.ndarray, values: np.ndarray, is_label: np.ndarray) -> float:
    """The balanced accuracy of judging each item by the other items that share its values.

    An item has no say in its own case, or else a column of ids would be right every time.
    """
    sides = (is_label, ~is_label)
    inside, outside = (
        (np.bincount(values, side[owners])[values] - side[owners]) / (side.sum() - side[owners]) for side in sides
    )
    leaning = np.divide(inside - outside, inside + outside, out=np.zeros(len(values)), where=inside + outside > 0)
    verdicts = np.sign(np.bincount(owners, leaning))
    return float(0.5 + (verdicts[is_label].mean() - verdicts[~is_label].mean()) / 4)
