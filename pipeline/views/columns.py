"""An item's metadata, as one sparse block for each column. A blank cell leaves its block at zero."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import PositiveInt
from scipy import sparse

from pipeline.items.columns import ABSENT, Cell, Kind, column_kind, numbers_of, quantile_edges, tidy_cells
from pipeline.items.items import Items
from pipeline.items.words import words
from pipeline.views.view import View

# One item's cells, by column.
Record = Mapping[str, Cell]
# The term of a filled cell in which nothing is known. No tidy value is empty.
UNKNOWN = ""
# A value that only one training item has would teach nothing, and could name that item.
LEAST_USES = 2
# The ways in which a cell can hold nothing known, and how many training items teach what one of them means.
BLANK, NEW, NO_NUMBER = "is blank", "has a new value", "is not a number"
LEAST_EXAMPLES = 20


@dataclass(kw_only=True, eq=False, repr=False)
class Columns(View):
    """A category, a list or a host is one-hot, a text is TF-IDF, and a number is shared between two quantiles.

    Args:
        max_values: The most values, or words of a text, that are kept for each column, the commonest first.
        bins: The number of ranges of equal size that a column of numbers is cut into.
    """

    column: ClassVar[str] = "columns"

    max_values: PositiveInt = 5000
    bins: PositiveInt = 8

    def read(self, items: Items) -> list[Record]:
        return [{name: cells[item] for name, cells in items.columns.items()} for item in range(len(items))]

    def fit(self, inputs: Sequence[Record], labels: object = None) -> Self:
        names = dict.fromkeys(name for record in inputs for name in record)
        self.columns_ = [self._learn(name, [record.get(name, ()) for record in inputs]) for name in names]
        self.__dict__.pop("_positions", None)
        return self

    def _learn(self, name: str, cells: list[Cell]) -> dict[str, Any]:
        kind = column_kind(cells)
        tidied = tidy_cells(cells, kind)
        counts = Counter(term for terms in _terms(tidied, kind) for term in terms)
        ranked = sorted(counts, key=lambda term: (-counts[term], term))[: self.max_values]
        terms = [term for term in ranked if counts[term] >= LEAST_USES]
        weights = [np.log(len(cells) / counts[term]) + 1 if kind == "text" else 1 for term in terms]
        gaps = Counter(filter(None, _gaps(tidied, kind, set(terms))))
        return {
            "name": name,
            "kind": kind,
            "terms": [UNKNOWN, *terms],
            "weights": np.array([1, *weights], dtype=np.float32),
            "edges": quantile_edges(numbers_of(tidied), self.bins) if kind == "number" else np.zeros(0),
            "taught_gaps": [gap for gap, count in gaps.items() if count >= LEAST_EXAMPLES],
        }

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        return [{term: position for position, term in enumerate(column["terms"])} for column in self.columns_]

    def transform(self, inputs: Sequence[Record]) -> sparse.csr_matrix:
        blocks = []
        for column, positions in zip(self.columns_, self._positions, strict=True):
            cells = tidy_cells((record.get(column["name"], ()) for record in inputs), column["kind"])
            blocks.append(_term_block(_terms(cells, column["kind"]), positions, column["weights"]))
            if column["kind"] == "number":
                blocks.append(_number_block(numbers_of(cells), column["edges"]))
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    def untaught(self, inputs: Sequence[Record]) -> list[list[str]]:
        """For each item, its absent columns, and its blanks and new values where training had too few of them."""
        found: list[list[str]] = [[] for _ in inputs]
        for column in self.columns_:
            name, kind = column["name"], column["kind"]
            cells = [record.get(name, ABSENT) for record in inputs]
            gaps = _gaps(tidy_cells(cells, kind), kind, set(column["terms"]))
            for reasons, cell, gap in zip(found, cells, gaps, strict=True):
                if cell is ABSENT:
                    reasons.append(f"{name} is absent")
                elif gap and gap not in column["taught_gaps"]:
                    reasons.append(f"{name} {gap}")
        return found

    def understood(self, texts: Sequence[str], features: sparse.csr_matrix) -> np.ndarray:
        """A verdict is on a text, so columns alone give none."""
        return np.zeros(len(texts), dtype=bool)


def _terms(cells: list[list[str]], kind: Kind) -> Sequence[Sequence[str]]:
    """A text's words and pairs of words. Of any other cell, the values that are not read as a number."""
    if kind == "number":
        return [cell if np.isnan(number) else [] for cell, number in zip(cells, numbers_of(cells), strict=True)]
    if kind != "text":
        return cells
    texts = words(pl.Series([" ".join(cell) for cell in cells], dtype=pl.String)).to_list()
    return [sorted({*text, *map(" ".join, pairwise(text))}) for text in texts]


def _gaps(cells: list[list[str]], kind: Kind, known: set[str]) -> list[str | None]:
    """How each cell holds nothing known, or None where it holds something."""
    is_number = ~np.isnan(numbers_of(cells)) if kind == "number" else np.zeros(len(cells), dtype=bool)
    unknown = NO_NUMBER if kind == "number" else NEW
    return [
        None if number or not known.isdisjoint(terms) else unknown if terms else BLANK
        for terms, number in zip(_terms(cells, kind), is_number, strict=True)
    ]


def _term_block(cells: Sequence[Sequence[str]], positions: dict[str, int], weights: np.ndarray) -> sparse.csr_matrix:
    """Each filled row has a length of 1."""
    rows = [
        sorted(positions[term] for term in terms if term in positions) or [positions[UNKNOWN]] if terms else []
        for terms in cells
    ]
    places, sizes = np.array([place for row in rows for place in row], dtype=int), list(map(len, rows))
    owners, values = np.repeat(np.arange(len(rows)), sizes), weights[places]
    lengths = np.sqrt(np.bincount(owners, np.square(values)))
    return sparse.csr_matrix((values / lengths[owners], (owners, places)), shape=(len(rows), len(positions)))


def _number_block(numbers: np.ndarray, edges: np.ndarray) -> sparse.csr_matrix:
    """A linear model can then draw any curve, whatever the scale. A number beyond the edges counts as the last one."""
    shares = np.stack([np.interp(numbers, edges, corner) for corner in np.eye(len(edges))], axis=1)
    return sparse.csr_matrix(np.where(np.isnan(numbers)[:, None], 0, shares))
