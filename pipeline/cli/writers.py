"""Writes scored rows as they come, in the format that the output's name asks for."""

import csv
import json
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.datasets.tables.table import cell_text
from pipeline.errors import UserError

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
SHEET_ROWS, CELL_CHARACTERS = 1_048_576, 32_767
# Each column's name, and its Python or Arrow type.
Schema = dict[str, Any]
Rows = Iterable[list[Any]]


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if risky and not NUMBER.fullmatch(cell) else cell


def write_csv(path: Path | None, schema: Schema, rows: Rows, delimiter: str = ",") -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") if path else nullcontext(sys.stdout) as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(as_text, schema))
        writer.writerows([as_text(cell_text(cell)) for cell in row] for row in rows)


def write_tsv(path: Path, schema: Schema, rows: Rows) -> None:
    write_csv(path, schema, rows, "\t")


def write_json_lines(path: Path, schema: Schema, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for row in rows:
            values = {name: None if cell != cell else cell for name, cell in zip(schema, row, strict=True)}
            file.write(json.dumps(values, ensure_ascii=False, default=str) + "\n")


def write_parquet(path: Path, schema: Schema, rows: Rows) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = pa.schema({name: {str: pa.string(), float: pa.float64()}.get(kind, kind) for name, kind in schema.items()})
    rows = iter(rows)
    with parquet.ParquetWriter(path, types) as writer:
        while chunk := list(islice(rows, 20_000)):
            columns = [
                [None if cell is None else cell_text(cell) for cell in cells] if kind is str else cells
                for kind, cells in zip(schema.values(), zip(*chunk, strict=True), strict=True)
            ]
            writer.write_table(pa.table(columns, schema=types))


def write_workbook(path: Path, schema: Schema, rows: Rows) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True}) as book:
        sheet, cut = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(schema):
            sheet.write_string(0, column, name)
        for number, row in enumerate(rows, start=1):
            if number >= SHEET_ROWS:
                raise UserError(f"A workbook holds {SHEET_ROWS:,} rows at most. Write CSV or Parquet.")
            for column, cell in enumerate(row):
                # A longer whole number, such as a post's id, would lose its last digits.
                if isinstance(cell, int | float) and not isinstance(cell, bool) and abs(cell) < 1e15:
                    sheet.write_number(number, column, cell)
                elif text := cell_text(cell):
                    sheet.write_string(number, column, text)
                    cut += len(text) > CELL_CHARACTERS
    if cut:
        print(
            f"{cut:,} cells are cut at Excel's {CELL_CHARACTERS:,} characters. They were scored whole.", file=sys.stderr
        )


WRITERS: dict[str, Any] = {
    ".csv": write_csv,
    ".tsv": write_tsv,
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
}
