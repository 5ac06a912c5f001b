"""From a table's cells, or a text file, to rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.metadata import Metadata, metadata_fields
from pipeline.datasets.readers.values import Votes, as_images, as_name, as_text, named_labels, text_field
from pipeline.datasets.rows import Row, join_text
from pipeline.datasets.split_names import SPLIT_NAMES, split_in, without_split
from pipeline.datasets.tables.contents import garbled, uncompressed_name
from pipeline.datasets.tables.delimited import read_text
from pipeline.datasets.tables.fields import Field, leaves
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError

ROLES = ("id", "split", "group", "date")


def needed_columns(source: Source) -> list[str]:
    return [*source.text, *source.label, *source.image, *filter(None, (getattr(source, role) for role in ROLES))]


def open_table(path: Path, source: Source) -> Table:
    """It may lack a column of metadata."""
    needed = needed_columns(source)
    options = source.model_dump(include={"sheet", "encoding", "language"})
    table = Table(path, [*needed, *source.column, *source.slice], required=False, **options)
    try:
        for name in needed:
            table.field(name)
    except UserError:
        if table.is_garbled:
            raise garbled(path, source.language) from None
        raise
    return table


def unread_columns(table: Table, source: Source) -> list[str]:
    """Those that hold something, nested fields among them, and that no flag names."""
    read = [*map(table.field, needed_columns(source)), *metadata_fields(table, source).values()]
    # What `predict` added to a table is no metadata: a detector that read it would learn from its own answers.
    given = table.columns[: table.position("prediction")] if table.has("prediction") else table.columns
    unread = []
    for position, column in enumerate(given):
        for leaf in leaves(column, (cells[position] for cells in table.sample)):
            field = Field(leaf, position, tuple(leaf[len(column) :].split(".")[1:]))
            if not any(map(field.overlaps, read)):
                unread.append(leaf)
    return unread


def read_table(table: Table, source: Source, finder: ImageFinder | None) -> Iterator[tuple[Row, list[Any]]]:
    """Each row with its cells. Its votes are tidy labels, and not yet a class."""
    texts = [text_field(table, name) for name in source.text]
    voters = [Votes(table, name, source) for name in source.label]
    images = [table.field(name) for name in source.image]
    roles = {role: table.field(name) for role in ROLES if (name := getattr(source, role))}
    metadata = {name: Metadata(table, field) for name, field in metadata_fields(table, source).items()}
    file_name, is_scored = table.path.name, table.has("prediction")
    for record in table:
        cells, origin = record.cells, f"{file_name}:{record.line}"
        row = Row(origin, join_text([as_text(field.values(cells), is_scored) for field in texts]))
        row.problem, row.votes = record.problem, [vote for voter in voters for vote in voter.of(cells, origin)]
        for role, field in roles.items():
            values = field.values(cells)
            setattr(row, role, as_text(values).strip() if role == "date" else as_name(values))
        row.columns = {name: column.of(cells) for name, column in metadata.items()}
        if row.split:
            row.split = _split(row)
        if images and finder and not row.problem:
            row.images = as_images([value for field in images for value in field.values(cells)], finder)
        yield row, cells


def _split(row: Row) -> str:
    split = SPLIT_NAMES.get(row.split.casefold()) or split_in(row.split)
    if not split and not row.problem:
        raise UserError(f"{row.origin}: the split is {row.split[:40]!r}. Write train, valid or test.")
    return split


def label_by_name(path: Path, source: Source, is_one_item: bool) -> str | None:
    """A table's name less its split, as in fake_train.csv. Its folder's, if the file is one item or only that fits."""
    # Spark and pyarrow call a class's folder label=fake.
    stem, folder = uncompressed_name(path).stem, labels.tidy(path.parent.name.removeprefix("label="))
    if is_one_item:
        return folder
    whole, short = labels.tidy(stem), labels.tidy(without_split(stem))
    named = (named_labels(source) | {labels.FAKE, labels.REAL}) - {None}
    return next((label for label in (whole, short, folder) if label in named), short or folder)


def read_file(path: Path, source: Source, finder: ImageFinder | None) -> Iterator[Row]:
    """With no text column, the file is one text. With no label column, its name or its folder's is the label."""
    if source.text:
        table = open_table(path, source)
        rows, is_one_item = (row for row, _ in read_table(table, source, finder)), table.is_one_item
    else:
        text = join_text([read_text(path, source.encoding, source.language)])
        rows, is_one_item = (row for row in [Row(f"{path.parent.name}/{path.name}", text)]), True
    label = None if source.label else label_by_name(path, source, is_one_item)
    for row in rows:
        if label:
            row.votes = [label]
        yield row
