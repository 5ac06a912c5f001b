"""`Detector.predict`, for data that is already in Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.rows import Row, join_text
from pipeline.datasets.tables.table import cell_text, find_column
from pipeline.detector.columns import default_image, default_text, trained_source
from pipeline.detector.model import Detector
from pipeline.detector.scoring import CHUNK, result_columns, score_rows, unique_names


def _cells(frame: Any, name: str) -> list[str]:
    position = find_column([str(column) for column in frame.columns], name, "The frame")
    if isinstance(frame, pl.DataFrame):
        return [cell_text(value) for value in frame.to_series(position).to_list()]
    column = frame.iloc[:, position]
    values = (value.tolist() if hasattr(value, "tolist") else value for value in column)
    return ["" if blank else cell_text(value) for value, blank in zip(values, column.isna(), strict=True)]


def predict_frame(
    detector: Detector,
    data: Any,
    text: str | Sequence[str] | None,
    image: str | None,
    images: Sequence[str | Path] | str | Path,
    explained: bool,
) -> Any:
    if not hasattr(data, "columns"):
        values = [data] if isinstance(data, str) else data
        data = pl.DataFrame({"text": [join_text([cell_text(value)]) for value in values]}, {"text": pl.String})
    columns, trained = [str(column) for column in data.columns], trained_source(detector)
    names = [text] if isinstance(text, str) else text or default_text(trained, columns, "The frame")
    rows = [Row("", join_text(parts)) for parts in zip(*(_cells(data, name) for name in names), strict=True)]
    if detector.reads_images and (image := image or default_image(trained, columns)):
        finder = ImageFinder([Path(folder) for folder in ([images] if isinstance(images, str | Path) else images)])
        for row, cell in zip(rows, _cells(data, image), strict=True):
            row.images = finder.find(cell)
    chunks = (rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK))
    schema = result_columns(detector, explained)
    results = pl.DataFrame(
        [result.columns for chunk in chunks for result in score_rows(detector, chunk, explained)], schema
    )
    renamed = {old: new for old, new in zip(columns, unique_names(columns, list(schema)), strict=True) if old in schema}
    if isinstance(data, pl.DataFrame):
        return data.rename(renamed).hstack(results)
    return data.rename(columns=renamed).assign(**{name: results[name].to_numpy() for name in schema})
