"""Writes scored rows as they come, in the format that the output's name asks for. Each cell keeps its type."""

import json
import math
import sys
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pipeline.datasets.tables.typed_cells import arrow_column, as_json, spelled
from pipeline.errors import UserError
from pipeline.store.spreadsheets import write_delimited
from pipeline.wording import counted

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, SHEET_DIGITS, FIRST_SHEET_YEAR = 1_048_576, 16_384, 32_767, 15, 1900
TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
# In a narrower column, a time shows as ####.
TIME_WIDTH = 20
# Each column's name, and its Arrow type or the name of one. Only Parquet needs the types.
Schema = dict[str, Any]
Rows = Iterable[list[Any]]


def write_csv(path: Path | None, schema: Schema, rows: Rows, delimiter: str = ",") -> None:
    write_delimited(path, (map(spelled, row) for row in chain([list(schema)], rows)), delimiter)


def write_tsv(path: Path, schema: Schema, rows: Rows) -> None:
    write_csv(path, schema, rows, "\t")


def write_json_lines(path: Path, schema: Schema, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for row in rows:
            file.write(json.dumps(as_json(dict(zip(schema, row, strict=True))), ensure_ascii=False) + "\n")


def write_parquet(path: Path, schema: Schema, rows: Rows) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types, rows = pa.schema(schema), iter(rows)
    with parquet.ParquetWriter(path, types) as writer:
        while chunk := list(islice(rows, 20_000)):
            columns = zip(types.types, zip(*chunk, strict=True), strict=True)
            writer.write_table(pa.table([arrow_column(cells, kind) for kind, cells in columns], schema=types))


def _is_sheet_number(cell: Any) -> bool:
    """A longer whole number, such as a post's id, would lose its last digits."""
    if isinstance(cell, int | Decimal):
        return len(Decimal(cell).as_tuple().digits) <= SHEET_DIGITS
    return isinstance(cell, float) and math.isfinite(cell)


def _is_sheet_time(cell: Any) -> bool:
    """A workbook has no time zones, and no early dates."""
    in_range = getattr(cell, "year", FIRST_SHEET_YEAR) >= FIRST_SHEET_YEAR
    return isinstance(cell, date | time | timedelta) and in_range and not getattr(cell, "tzinfo", None)


def _time_kind(cell: Any) -> type:
    """A workbook's dates are read as times at midnight."""
    if isinstance(cell, datetime) and cell.time() == time():
        return date
    return next(kind for kind in TIME_FORMATS if isinstance(cell, kind))


def write_workbook(path: Path, schema: Schema, rows: Rows) -> None:
    from xlsxwriter import Workbook

    if len(schema) > SHEET_COLUMNS:
        raise UserError(f"A workbook holds {SHEET_COLUMNS:,} columns at most. Write CSV or Parquet.")
    with Workbook(path, {"constant_memory": True}) as book:
        sheet, cut = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in TIME_FORMATS.items()}
        for number, row in enumerate(chain([list(schema)], rows)):
            if number >= SHEET_ROWS:
                raise UserError(f"A workbook holds {SHEET_ROWS:,} rows at most. Write CSV or Parquet.")
            for column, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(number, column, cell)
                elif _is_sheet_number(cell):
                    sheet.write_number(number, column, cell)
                elif _is_sheet_time(cell):
                    sheet.write_datetime(number, column, cell, formats[_time_kind(cell)])
                    sheet.set_column(column, column, TIME_WIDTH)
                elif text := spelled(cell):
                    _write_string(sheet, number, column, text[:CELL_CHARACTERS])
                    cut += len(text) > CELL_CHARACTERS
    if cut:
        print(f"Cut {counted(cut, 'cell')} at Excel's {CELL_CHARACTERS:,} characters, after scoring.", file=sys.stderr)


def _write_string(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # Older releases of XlsxWriter take this for their own markup, and copy it into the sheet unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


WRITERS: dict[str, Any] = {
    ".csv": write_csv,
    ".tsv": write_tsv,
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
}
