"""`Detector.predict`, for data that is already in Python. It is read as a file's table is."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.config import Source
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.cells import read_table
from pipeline.datasets.tables.table import Table, find_column
from pipeline.datasets.tables.typed_cells import arrow_column, arrow_type
from pipeline.detector.model import Detector
from pipeline.errors import UserError
from pipeline.predicting.columns import absent_columns, default_images, default_text, present_columns, trained_source
from pipeline.predicting.scoring import CHUNK, result_columns, score_rows, unique_names

WHERE = "The data"
FORMS = "Give a polars or pandas frame, a list of texts, a list of dicts, or a dict of columns."
# Each column's name and cells. A pandas frame may use a name twice.
Columns = list[tuple[str, list[Any]]]


def _is_pandas(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _is_list(value: Any) -> bool:
    """Whether it holds values in an order, as a list, an array or a series does."""
    unlike = isinstance(value, str | bytes | Mapping | Set) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not unlike


def _cell(value: Any) -> Any:
    """In Python's own types, as a file gives them."""
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def _columns(data: Any) -> Columns:
    if isinstance(data, pl.DataFrame):
        return [(column.name, column.to_list()) for column in data]
    if _is_pandas(data):
        return [(str(name), list(map(_cell, column))) for name, column in data.items()]
    if isinstance(data, str) or (isinstance(data, Mapping) and not any(map(_is_list, data.values()))):
        return _of_items([data])
    if isinstance(data, Mapping):
        columns = [(str(name), list(map(_cell, cells))) for name, cells in data.items() if _is_list(cells)]
        if len(columns) < len(data) or len({len(cells) for _, cells in columns}) > 1:
            raise UserError("A dict's columns must be lists of one length. If it is one record, put it in a list.")
        return columns
    if not _is_list(data):
        raise UserError(f"{WHERE} is of the type {type(data).__name__}. {FORMS}")
    return _of_items(list(map(_cell, data)))


def _of_items(items: list[Any]) -> Columns:
    if all(item is None or isinstance(item, str | int | float) for item in items):
        return [("text", items)]
    if not all(isinstance(item, Mapping) for item in items):
        kinds = ", ".join(sorted({type(item).__name__ for item in items}))
        raise UserError(f"{WHERE} holds items of the types {kinds}. {FORMS}")
    table = Table.of_records(items, WHERE)
    rows = [row.cells for row in table]
    return [(name, [_cell(cells[position]) for cells in rows]) for position, name in enumerate(table.columns)]


def _names(given: Any, argument: str) -> list[str]:
    names = list(given) if _is_list(given) else [] if given is None else [given]
    if not all(isinstance(name, str | Path) for name in names):
        raise UserError(f"{argument}= is {given!r:.80}. Give a name, or a list of names.")
    return list(map(str, names))


def _results(
    detector: Detector, columns: Columns, text: list[str], image: list[str], folders: list[str], explained: bool
) -> list[dict[str, Any]]:
    names = [name for name, _ in columns]
    distinct = unique_names(names, [])
    records = [
        dict(zip(distinct, cells, strict=True)) for cells in zip(*(column for _, column in columns), strict=True)
    ]
    if columns and not records:
        return []
    table, trained = Table.of_records(records, WHERE), trained_source(detector)
    source = Source(
        text=text or default_text(trained, table),
        image=(image or default_images(trained, table)) if detector.reads_images else [],
        column=present_columns(detector, table),
    )
    for line in absent_columns(detector, source.column):
        warnings.warn(line, stacklevel=4)
    for name in set(names) & {*source.text, *source.image, *source.column}:
        find_column(names, name, WHERE)  # refuses a name that two columns have
    rows = (row for row, _ in read_table(table, source, ImageFinder(list(map(Path, folders)))))
    chunks = iter(lambda: list(islice(rows, CHUNK)), [])
    return [result.columns for chunk in chunks for result in score_rows(detector, chunk, explained)]


def predict_frame(
    detector: Detector,
    data: Any,
    text: str | Sequence[str] | None,
    image: str | Sequence[str] | None,
    images: Sequence[str | Path] | str | Path,
    explained: bool,
) -> Any:
    columns, schema = _columns(data), result_columns(detector, explained)
    given = _names(text, "text"), _names(image, "image"), _names(images, "images")
    results = pl.DataFrame(_results(detector, columns, *given, explained), schema)
    names = [name for name, _ in columns]
    renamed = {old: new for old, new in zip(names, unique_names(names, list(schema)), strict=True) if old in schema}
    if _is_pandas(data):
        return data.rename(columns=renamed).assign(**{name: results[name].to_numpy() for name in schema})
    if not isinstance(data, pl.DataFrame):
        data = pl.DataFrame([pl.Series(name, arrow_column(cells, arrow_type(cells))) for name, cells in columns])
    return data.rename(renamed).hstack(results)


def count_unfamiliar(scored: Any) -> tuple[int, int]:
    """How many of `predict_frame`'s rows are unfamiliar, and how many were judged."""
    if not (isinstance(scored, pl.DataFrame) or _is_pandas(scored)) or "unfamiliar" not in scored.columns:
        raise UserError("Give the frame that `predict` returned, with its `unfamiliar` column.")
    flags = [flag for flag in scored["unfamiliar"].to_list() if isinstance(flag, bool)]
    return sum(flags), len(flags)
