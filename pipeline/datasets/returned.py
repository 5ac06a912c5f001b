"""Veriview's own tables when they come back with labels: the review table, and the rows that `predict` scored."""

from pathlib import Path

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.readers.cells import ROLES, needed_columns, read_file
from pipeline.datasets.readers.values import as_values
from pipeline.datasets.rows import Row
from pipeline.datasets.tables.fields import column_key
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError

MARKS = ("id", "text", "label", "prediction", "doubt")


def peek(file: Path, source: Source, flags: Source) -> Table | None:
    """None if it is no table. Veriview writes Unicode, and one sheet, whatever the dataset's own files were."""
    wanted = [*MARKS, *(name for name in (*source.text, *source.label) if not name.isdecimal())]
    try:
        return Table(file, wanted, sheet=flags.sheet, encoding=flags.encoding, language=source.language, required=False)
    except UserError:
        return None


def is_review_table(table: Table, source: Source) -> bool:
    """With only some of its columns left, it is one if it is not a table of the dataset's own kind."""
    if not (table.has("id") and table.has("label")):
        return False
    if table.has("prediction"):
        return table.has("doubt")
    is_readable = source.text and all(name.isdecimal() or table.has(name) for name in needed_columns(source))
    return not is_readable and all(column_key(column) in (*MARKS, "probability", "split") for column in table.columns)


def is_scored(table: Table) -> bool:
    return table.has("prediction") and table.has("error")


def review_rows(table: Table, source: Source, flags: Source) -> list[Row]:
    """Without a `text` column each row's text is empty."""
    layout = {"text": ["text" if table.has("text") else "id"], "label": "label", "id": "id"}
    options = {"sheet": table.sheet, "encoding": flags.encoding, "language": source.language}
    rows = list(read_file(table.path, Source().changed(**layout, **options), None))
    for row in () if table.has("text") else rows:
        row.text = ""
    return rows


def scored_source(table: Table, source: Source, flags: Source) -> Source:
    """How to read scored rows. They have the columns of the file that was scored, which may lack the dataset's."""
    known = reader(source.reader)
    trained = source.changed(**known.columns)
    before_results = table.columns[: table.position("prediction")]
    lone = before_results if len(before_results) == 1 else []
    texts = (names for names in (trained.text, ["text"], lone) if names and all(map(table.has, names)))
    if not (text := flags.text or next(texts, [])):
        raise UserError(f"Name the text of {table.path.name} with --text. It has: {', '.join(before_results[:40])}.")
    labels = table.present([trained.label, [known.grades or "label"], ["label"]])
    filled = (names for names in labels if _holds_anything(table, names))
    if not (label := flags.label or next(filled, labels[0] if labels else [])):
        raise UserError(
            f"{table.path.name} has no labels yet. Fill in a column called label, or name one with --label."
        )
    images = table.present([trained.image, ["image"], ["images"]]) if trained.image else []
    roles = {role: name if (name := getattr(trained, role)) and table.has(name) else None for role in ROLES}
    roles |= flags.model_dump(include=set(ROLES), exclude_none=True)
    image = flags.image or next(iter(images), [])
    return source.changed(text=text, label=label, image=image, sheet=flags.sheet, encoding=flags.encoding, **roles)


def _holds_anything(table: Table, names: list[str]) -> bool:
    fields = list(map(table.field, names))
    return any(as_values(field.values(row.cells)) for row in table for field in fields)
