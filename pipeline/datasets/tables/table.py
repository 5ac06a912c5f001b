"""A table's header and rows, whatever the format and whatever stands above the header."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.datasets import limits
from pipeline.datasets.tables import delimited
from pipeline.datasets.tables.formats import Grid, grids
from pipeline.errors import UserError, choices

SAMPLE_ROWS = 200


def cell_text(value: Any) -> str:
    if value is None or value != value:  # NaN is how pandas writes a blank
        return ""
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def find_column(columns: Sequence[str], name: str, where: object) -> int:
    """By exact name, by name regardless of case and spacing, or by number from 1."""
    for same in (name.__eq__, lambda column: column_key(column) == column_key(name)):
        found = [position for position, column in enumerate(columns) if same(column)]
        if len(found) == 1:
            return found[0]
        if found:
            numbers = " and ".join(str(position + 1) for position in found)
            raise UserError(f"Columns {numbers} of {where} are all called {name!r}. Rename all but one.")
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return int(name) - 1
    raise UserError(f"{where} has no column {name!r}. {choices(name, (column[:40] for column in columns))}")


@dataclass
class TableRow:
    line: int
    cells: list[Any]
    problem: str | None = None


@dataclass
class _Reading:
    """How well one grid fits the wanted columns."""

    grid: Grid
    header_line: int
    columns: list[str]
    found: int
    regularity: float

    @classmethod
    def of(cls, grid: Grid, wanted: Sequence[str]) -> "_Reading":
        if grid.columns is not None:
            return cls(grid, 0, grid.columns, len(wanted), 1)
        rows = [(line, [cell_text(cell).strip() for cell in cells]) for line, cells in _sample(grid)]
        if not rows:
            return cls(grid, 0, [], -1, 0)
        keys = {column_key(name) for name in wanted if not name.isdecimal()}
        usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]

        def fit(row: tuple[int, list[str]]) -> tuple[int, bool]:
            """A header holds the wanted names. A title row above it is narrower than the data."""
            found = len(keys & {column_key(cell) for cell in row[1] if len(cell) < 200})
            return found, len(row[1]) >= usual and sum(map(bool, row[1])) >= min(2, usual)

        line, columns = max(rows, key=fit)
        found = fit((line, columns))[0]
        if wanted and not keys and not _looks_like_header(columns, rows, wanted):
            line, columns = line - 1, [""] * usual
        body = [cells for number, cells in rows if number > line]
        regularity = sum(len(cells) == len(columns) for cells in body) / len(body) if body else 1
        return cls(grid, line, columns, found, regularity)

    @property
    def rank(self) -> tuple[int, bool, float, bool]:
        splits = len(self.columns) > 1 and (self.found > 0 or self.regularity > 0.8)
        return self.found, splits, self.regularity, self.grid.delimiter in ("\t", delimited.DELIMITERS[-1])


def _sample(grid: Grid) -> Iterator[tuple[int, Sequence[Any]]]:
    filled = (row for row in grid.records() if any(cell_text(cell).strip() for cell in row[1]))
    return islice(filled, SAMPLE_ROWS)


def _looks_like_header(first: list[str], rows: list[tuple[int, list[str]]], wanted: Sequence[str]) -> bool:
    """With columns given by number, the first row is data unless a label column shows that it is not."""
    for position in (int(name) - 1 for name in wanted if 0 < int(name) <= len(first)):
        values = Counter(cells[position] for _, cells in rows if len(cells) > position)
        if len(rows) > 10 * len(values) and values[first[position]] == 1 and first[position]:
            return sorted(values.values())[1] > 3
    return False


class Table:
    def __init__(
        self,
        path: Path,
        wanted: Sequence[str] = (),
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        language: str = "en",
        required: bool = True,
    ) -> None:
        self.path = path
        readings = [_Reading.of(grid, wanted) for grid in grids(path, sheet, encoding, language)]
        best = max(readings, key=lambda reading: reading.rank)
        if not best.columns:
            raise UserError(f"{path} is empty: it has no rows.")
        rivals = [str(other.grid.sheet) for other in readings if other.grid.sheet and other.found == best.found]
        if len(rivals) > 1 and (best.found or wanted):
            raise UserError(f"{path} has several sheets that could be meant: {', '.join(rivals)}. Add --sheet.")
        self._grid, self._header_line = best.grid, best.header_line
        self._header = best.columns
        self.columns = [name or str(position + 1) for position, name in enumerate(best.columns)]
        if self._grid.delimiter and delimited.is_unquoted(self._grid.text, self._grid.delimiter, len(self.columns)):
            self._grid.records = partial(delimited.records, self._grid.text, self._grid.delimiter, quoted=False)
        for name in wanted if required else ():
            self.position(name)

    def position(self, name: str) -> int:
        return find_column(self.columns, name, self.path)

    def estimated_rows(self) -> int:
        """For a progress bar. Line breaks inside cells make it too high."""
        return self._grid.size or self._grid.text.count("\n")

    def has(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.columns)

    def __iter__(self) -> Iterator[TableRow]:
        """Rows with one cell for each column. Blank rows and repeats of the header are passed over."""
        width = len(self.columns)
        for line, cells in self._grid.records():
            if line <= self._header_line:
                continue
            if isinstance(cells, str):
                yield TableRow(line, [None] * width, cells)
                continue
            texts = [cell_text(cell).strip() for cell in cells]
            if not any(texts) or (self._header_line and width > 1 and texts == self._header):
                continue
            problem = None
            if any(texts[width:]):
                problem = "more cells than columns: a delimiter inside a cell needs quotes around the cell"
            elif max(map(len, texts)) > limits.FIELD_CHARACTERS:
                problem = f"a cell is over {limits.FIELD_CHARACTERS:,} characters"
            yield TableRow(line, [*cells[:width], *[None] * (width - len(cells))], problem)
