"""A table's header and rows, whatever the format and whatever stands above the header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Self

from pipeline.datasets import limits
from pipeline.datasets.tables import delimited
from pipeline.datasets.tables.delimited import SAMPLE_ROWS
from pipeline.datasets.tables.fields import Field, beginnings, cell_text, column_key, find_column, leaves
from pipeline.datasets.tables.footers import FOOTER, is_footer
from pipeline.datasets.tables.formats import Opened, open_file
from pipeline.datasets.tables.grid import Grid, Record
from pipeline.datasets.tables.objects import grid_of
from pipeline.errors import UserError, choices

__all__ = ["Table", "TableRow", "cell_text", "column_key", "find_column"]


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
    def of(cls, grid: Grid, wanted: Sequence[str]) -> _Reading:
        if grid.columns is not None:
            return cls(grid, 0, grid.columns, _count_found(wanted, grid.columns), 1)
        rows = [(line, [cell_text(cell).strip() for cell in cells]) for line, cells in _sample(grid)]
        if not rows:
            return cls(grid, 0, [], -1, 0)
        keys = {column_key(start) for name in wanted if not name.isdecimal() for start in beginnings(name)}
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
    def is_sheet(self) -> bool:
        return bool(self.grid.sheet and self.columns)

    @property
    def rank(self) -> tuple[int, bool, float, bool]:
        splits = len(self.columns) > 1 and (self.found > 0 or self.regularity > 0.8)
        if self.grid.columns is not None:
            return self.found, True, 1, False
        return self.found, splits, self.regularity, self.grid.delimiter in ("\t", delimited.DELIMITERS[-1])


def _count_found(wanted: Sequence[str], columns: Sequence[str]) -> int:
    keys = set(map(column_key, columns))
    return sum(any(column_key(start) in keys for start in beginnings(name)) for name in wanted)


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
    """Its rows hold the top-level cells in their own types. `field` reads what is nested in them."""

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
        self._choose(path, open_file(path, wanted, sheet, encoding, language), wanted)
        if not self.columns:
            raise UserError(f"{path} is empty: it has no rows.")
        for name in wanted if required else ():
            self.field(name)

    @classmethod
    def of_records(cls, records: Iterable[Mapping[Any, Any]], where: str) -> Self:
        """One row for each record, blank ones too. `where` names them in messages."""
        table, numbered = cls.__new__(cls), list(enumerate(records, start=1))
        table._choose(Path(where), Opened([grid_of(numbered.__iter__, (), size=len(numbered))]), ())
        table._keeps_blanks = True
        return table

    def _choose(self, path: Path, opened: Opened, wanted: Sequence[str]) -> None:
        readings = [_Reading.of(grid, wanted) for grid in opened.grids]
        best = max(readings, key=lambda reading: reading.rank)
        rivals = [str(other.grid.sheet) for other in readings if other.grid.sheet and other.found == best.found]
        if best.grid.sheet and len(rivals) > 1 and best.found >= 0 and (best.found or wanted):
            raise UserError(f"{path} has several sheets that could be meant: {', '.join(rivals)}. Add --sheet.")
        self.path, self.notes, self.is_garbled = path, opened.notes, opened.is_garbled
        if best.grid.sheet and (
            others := {str(other.grid.sheet) for other in readings if other.is_sheet} - {best.grid.sheet}
        ):
            self.notes.append(f"Of {path.name}, {best.grid.sheet} was read, and not {', '.join(sorted(others))}.")
        self._grid, self._header_line, self._header = best.grid, best.header_line, best.columns
        self._keeps_blanks, self.has_header_row = False, best.grid.columns is None
        self.columns = [name or str(position + 1) for position, name in enumerate(best.columns)]
        self.schema, self.label_names = best.grid.schema, best.grid.label_names
        self.sheet, self.is_one_item, self.delimiter = best.grid.sheet, best.grid.is_one_item, best.grid.delimiter
        if self._grid.delimiter and delimited.is_unquoted(self._grid.text, self._grid.delimiter, len(self.columns)):
            self._grid.records = partial(delimited.records, self._grid.text, self._grid.delimiter, quoted=False)

    def field(self, name: str) -> Field:
        """A column, or by a dotted name something inside one."""
        start = next((start for start in beginnings(name) if self._has_column(start)), name)
        field = Field(name, find_column(self.columns, start, self.path), tuple(name[len(start) :].split(".")[1:]))
        if field.keys and not any(field.values(row.cells) for row in self):
            inside = leaves(start, (cells[field.position] for cells in self.sample))
            if inside:
                raise UserError(f"{self.path} has no field {name!r}. {choices(name, islice(inside, 60))}")
        return field

    def position(self, name: str) -> int:
        """Of the top-level column that holds it."""
        return self.field(name).position

    def present(self, alternatives: list[list[str]]) -> list[list[str]]:
        """The names that it has of each alternative, leaving out those of which it has none."""
        return [found for names in alternatives if (found := list(filter(self.has, names)))]

    def has(self, name: str) -> bool:
        if "." not in name:
            return self._has_column(name)
        try:
            self.field(name)
        except UserError:
            return False
        return True

    def _has_column(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.columns)

    @cached_property
    def sample(self) -> list[list[Any]]:
        """The cells of the first rows."""
        return [row.cells for row in islice(self, SAMPLE_ROWS) if not row.problem]

    def estimated_rows(self) -> int:
        """For a progress bar. Line breaks inside cells make it too high."""
        return self._grid.size or self._grid.text.count("\n")

    def __iter__(self) -> Iterator[TableRow]:
        """Rows with one cell for each column. Blank rows and repeats of the header are passed over."""
        width, before = len(self.columns), 0
        for (line, cells), following in pairwise(chain(self._body(), [(0, "")])):
            if isinstance(cells, str):
                yield TableRow(line, [None] * width, cells)
                continue
            problem = None
            if not following[0] and self.has_header_row and is_footer(cells, before):
                problem = FOOTER
            elif len(cells) > width and any(map(_is_filled, cells[width:])):
                problem = "more cells than columns: a delimiter inside a cell needs quotes around the cell"
            elif [cell for cell in cells if type(cell) is str and len(cell) > limits.FIELD_CHARACTERS]:
                problem = f"a cell is over {limits.FIELD_CHARACTERS:,} characters"
            yield TableRow(line, [*cells[:width], *[None] * (width - len(cells))], problem)
            before = len(cells)

    def _body(self) -> Iterator[Record]:
        for line, cells in self._grid.records():
            if line > self._header_line and (
                isinstance(cells, str)
                or ((self._keeps_blanks or any(map(_is_filled, cells))) and not self._repeats_header(cells))
            ):
                yield line, cells

    def _repeats_header(self, cells: Sequence[Any]) -> bool:
        if not self._header_line or not 1 < len(cells) == len(self._header):
            return False
        if cell_text(cells[0]).strip() != self._header[0]:  # which settles nearly every row, at less cost
            return False
        return all(cell_text(cell).strip() == name for cell, name in zip(cells, self._header, strict=True))


def _is_filled(cell: Any) -> bool:
    return bool(cell if isinstance(cell, (bytes, list, dict)) else cell_text(cell).strip())
