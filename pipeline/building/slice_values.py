"""Which items a column sets apart: by value, or where that would leave each alone, by range, month or host."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import filterfalse

import numpy as np

from pipeline.items.columns import Cell, column_kind, numbers_of, quantile_edges, tidy_cells

BLANK = "(blank)"
MOST_VALUES, RANGES = 20, 5
DATE = re.compile(r"^(\d{4}-\d\d)-\d\d(?:[t ]\d.*)?$")
MONTH = re.compile(r"\d{4}-\d\d\b")

# A name, and the positions of the items under it.
Part = tuple[str, np.ndarray]


def parts_by_value(cells: Sequence[Cell]) -> list[Part]:
    """Ranges and dates in their order, and then the largest values. An item with several values is under each."""
    kind = column_kind(cells)
    tidied = tidy_cells(cells, kind)
    numbers = numbers_of(tidied) if kind == "number" else np.full(len(cells), np.nan)
    has_many = len({value for cell in tidied for value in cell}) > MOST_VALUES
    positions = defaultdict(list)
    for position in np.flatnonzero(np.isnan(numbers)).tolist():
        for value in {DATE.sub(r"\1", value) if has_many else value for value in tidied[position]} or {BLANK}:
            positions[value].append(position)
    largest_first = sorted(positions, key=lambda value: (-len(positions[value]), value))
    # However few the blanks, they are worth seeing.
    rest = [value for value in largest_first[MOST_VALUES:] if value != BLANK]
    hidden = set(rest) if len(rest) > 1 else set()
    spellings = {} if kind == "url" else _spellings(cells)
    parts = _ranges(numbers) if kind == "number" else []
    shown = [value for value in largest_first if value not in hidden]
    in_order = [*sorted(filter(MONTH.match, shown)), *filterfalse(MONTH.match, shown)]
    parts += [(spellings.get(value, value), np.array(positions[value])) for value in in_order]
    if hidden:
        parts.append((f"({len(rest):,} other values)", np.unique(np.concatenate([positions[value] for value in rest]))))
    return parts


def _spellings(cells: Sequence[Cell]) -> dict[str, str]:
    """For each tidy value, how it is most often written."""
    rarest_first = [value for value, _ in reversed(Counter(value for cell in cells for value in cell).most_common())]
    tidied = tidy_cells(([value] for value in rarest_first), "category")
    return {cell[0]: written for cell, written in zip(tidied, rarest_first, strict=True) if cell}


def _ranges(numbers: np.ndarray) -> list[Part]:
    """Of about equal size, each named by its least and greatest number."""
    edges = quantile_edges(numbers, RANGES)
    # A least number that many share, as 0 often is, would otherwise hide in the first range.
    tops = edges if (numbers == edges[0]).sum() >= np.isfinite(numbers).sum() / RANGES else edges[1:]
    places, parts = np.searchsorted(tops, numbers), []
    for place in range(len(tops)):
        inside = np.flatnonzero(places == place)
        ends = dict.fromkeys(f"{end:.15g}" for end in (numbers[inside].min(), numbers[inside].max()))
        parts.append((" to ".join(ends), inside))
    return parts
