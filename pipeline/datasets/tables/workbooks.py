"""A workbook's sheets, with each cell in the type that it has there."""

import io
import re
import zipfile
import zlib
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.datasets import limits
from pipeline.datasets.tables.fields import LARGEST_EXACT
from pipeline.datasets.tables.grid import Grid
from pipeline.errors import UserError, choices, reason

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>/]*>')
# How fastexcel writes, as text, the cells that are not.
NUMBER_OR_BOOLEAN = r"^(-?\d+(\.\d+)?|true|false)$"
ROUNDED = r"^-?(0|\d+\.\d+)$"
MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
BOOLEANS = {"true": True, "false": False}
DAY_OF_BARE_TIMES = date(1899, 12, 31)


def sheets(data: bytes, path: Path, sheet: str | None) -> list[Grid]:
    import fastexcel

    try:
        _require_compact(data, path)
        book = fastexcel.read_excel(data)
        if sheet and sheet not in book.sheet_names:
            raise UserError(f"{path} has no sheet {sheet!r}. {choices(sheet, book.sheet_names)}")
        return [_grid(book, name) for name in ([sheet] if sheet else book.sheet_names)]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not a readable workbook ({reason(error)}). Save it again.") from None


def _require_compact(data: bytes, path: Path) -> None:
    """fastexcel takes memory for every cell up to the last row and column, filled or not."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        if sum(member.file_size for member in book.infolist()) > limits.TEXT_FILE_BYTES:
            raise UserError(f"{path} unpacks to over {limits.TEXT_FILE_BYTES >> 30} GB. Save it as Parquet.")
        for member in (name for name in book.namelist() if "worksheets/" in name):
            with book.open(member) as sheet:
                start = sheet.read(4096)
                # A sheet states its extent, but may count empty cells in it, or leave it out.
                if (stated := EXTENT.search(start)) and _area(*stated.groups()) <= limits.SHEET_CELLS:
                    continue
                cells = FILLED_CELL.findall(start + sheet.read())
            column = max({name for name, _ in cells}, key=lambda name: (len(name), name), default=b"")
            if cells and _area(column, row := cells[-1][1]) > max(limits.SHEET_CELLS, 10 * len(cells)):
                raise UserError(
                    f"{path} has a stray cell: a sheet with {len(cells):,} filled cells reaches "
                    f"{(column + row).decode()}. Delete the rows and columns beyond the table, or copy the table "
                    "to a new workbook."
                )


def _area(column: bytes, row: bytes) -> int:
    return int(row) * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))


def _grid(book: Any, name: str) -> Grid:
    load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
    texts = load(dtypes="string").to_polars()
    if texts.is_empty():
        return Grid(lambda: iter(()), sheet=name)
    filled = texts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    texts = texts.filter(filled)

    def as_type(dtype: str, pattern: str) -> dict[int, pl.Series]:
        """fastexcel gives a column one type, so columns are loaded again in each type that their texts suggest."""
        positions = [position for position, column in enumerate(texts) if column.str.contains(pattern).any()]
        names = [texts.columns[position] for position in positions]
        again = load(dtypes=dtype, use_columns=names).to_polars().filter(filled) if names else []
        return dict(zip(positions, again, strict=True))

    columns = [column.to_list() for column in texts]
    # Only numbers and booleans can be loaded as booleans: the text "007" cannot.
    truths, exact = as_type("boolean", NUMBER_OR_BOOLEAN), as_type("float", ROUNDED)
    for position, booleans in truths.items():
        cells = columns[position]
        numbers = exact.get(position, texts.to_series(position).cast(pl.Float64, strict=False)).to_list()
        for row in booleans.is_not_null().arg_true().to_list():
            cells[row] = BOOLEANS[cells[row]] if cells[row] in BOOLEANS else _whole_if_exact(numbers[row])
    for position, moments in as_type("datetime", MOMENT).items():
        for row, moment in enumerate(moments.to_list()):
            if moment and isinstance(columns[position][row], str):
                columns[position][row] = moment.time() if moment.date() == DAY_OF_BARE_TIMES else moment
    lines = (filled.arg_true() + 1).to_list()
    return Grid(lambda: zip(lines, zip(*columns, strict=True), strict=True), sheet=name, size=len(lines))


def _whole_if_exact(number: float | None) -> int | float | None:
    return int(number) if number is not None and number.is_integer() and abs(number) < LARGEST_EXACT else number
