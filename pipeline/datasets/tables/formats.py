"""Each file format as one or more possible grids of cells. `Table` picks among them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.datasets.tables import delimited
from pipeline.errors import UserError, choices, reason

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON = {".jsonl", ".ndjson", ".json"}
SUFFIXES = {".csv", ".tsv", ".parquet"} | WORKBOOKS | JSON

# A line or row number, with its cells or with why it cannot be read.
Record = tuple[int, Sequence[Any] | str]


@dataclass
class Grid:
    records: Callable[[], Iterator[Record]]
    columns: list[str] | None = None  # where the format itself names them
    sheet: str | None = None
    text: str = ""
    delimiter: str = ""
    size: int = 0


def grids(path: Path, sheet: str | None, encoding: str | None, language: str) -> list[Grid]:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return _sheets(path, sheet)
    if suffix == ".parquet":
        return [_parquet(path)]
    text = delimited.read_text(path, encoding, language)
    if suffix in JSON:
        return [_json(path, text)]
    return [
        Grid(partial(delimited.records, text, delimiter), text=text, delimiter=delimiter)
        for delimiter in delimited.DELIMITERS
    ]


def _sheets(path: Path, sheet: str | None) -> list[Grid]:
    import fastexcel

    def rows(cells: Any) -> Iterator[Record]:
        return enumerate(cells.iter_rows(), start=1)

    try:
        book = fastexcel.read_excel(path)
        if sheet and sheet not in book.sheet_names:
            raise UserError(f"{path} has no sheet {sheet!r}. {choices(sheet, book.sheet_names)}")
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        sheets = {name: load(name).to_polars() for name in ([sheet] if sheet else book.sheet_names)}
        return [Grid(partial(rows, cells), sheet=name, size=len(cells)) for name, cells in sheets.items()]
    except fastexcel.FastExcelError as error:
        raise UserError(f"{path} is not a readable workbook ({reason(error)}). Save it again.") from None


def _parquet(path: Path) -> Grid:
    from pyarrow import ArrowException, parquet

    def rows() -> Iterator[Record]:
        batches = (batch.to_pydict().values() for batch in file.iter_batches(2048))
        return enumerate((row for columns in batches for row in zip(*columns, strict=True)), start=1)

    try:
        file = parquet.ParquetFile(path)
    except ArrowException as error:
        raise UserError(f"{path} is not a readable Parquet file ({reason(error)}).") from None
    return Grid(rows, file.schema_arrow.names, size=file.metadata.num_rows)


def _json(path: Path, text: str) -> Grid:
    def objects() -> Iterator[tuple[int, Any]]:
        is_array = text.lstrip().startswith("[")
        for number, line in enumerate([text] if is_array else delimited.lines(text), start=1):
            try:
                if is_array:
                    yield from enumerate(json.loads(line), start=1)
                elif line.strip():
                    yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                if is_array:
                    raise UserError(f"{path} is not valid JSON: {error}.") from None
                yield number, None

    def rows() -> Iterator[Record]:
        for number, item in objects():
            yield number, [item.get(key) for key in keys] if isinstance(item, dict) else "not a JSON object"

    keys = list(dict.fromkeys(key for _, item in objects() if isinstance(item, dict) for key in item))
    return Grid(rows, keys, text=text)
