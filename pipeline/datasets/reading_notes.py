"""What the user should know of how their files are read, and the readings that cannot be what they meant."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline.config import Source
from pipeline.datasets.readers.cells import ROLES, open_table, unread_columns
from pipeline.datasets.readers.metadata import metadata_fields
from pipeline.datasets.readers.values import as_text, label_field, text_field
from pipeline.datasets.split_names import SPLIT_NAMES
from pipeline.datasets.tables.contents import decode, garbled, read_bytes
from pipeline.datasets.tables.objects import KEY
from pipeline.datasets.tables.table import Table, cell_text, column_key
from pipeline.errors import UserError

MOST_NOTES = 12
# One ASCII word with a digit in it, as ids and numbered files are.
AN_ID = re.compile(r"(?=.*\d)[\w./\\-]+", re.ASCII)


def reading_notes(files: list[Path], source: Source, unread: list[str]) -> list[str]:
    """Enters in `unread` the files' columns that no flag names."""
    of_file = partial(_of_table, is_alone=len(files) == 1, unread=unread) if source.text else _of_text
    notes = list(dict.fromkeys([*_unused_flags(source), *(note for file in files for note in of_file(file, source))]))
    more = len(notes) - MOST_NOTES
    return [*notes[:MOST_NOTES], *([f"There are {more:,} more notes like these."] if more > 0 else [])]


def _unused_flags(source: Source) -> Iterator[str]:
    for flag in () if source.text else ("sheet", "image", *ROLES):
        if getattr(source, flag):
            yield f"--{flag} has no use, because each file is one text and has no columns."


def _of_text(file: Path, source: Source) -> list[str]:
    decoded = decode(read_bytes(file), file, source.encoding, source.language)
    if decoded.is_garbled:
        raise garbled(file, source.language)
    return decoded.notes


def _of_table(file: Path, source: Source, is_alone: bool, unread: list[str]) -> Iterator[str]:
    table = open_table(file, source)
    if table.is_garbled:
        raise garbled(file, source.language)
    yield from table.notes
    unread += unread_columns(table, source)
    present = metadata_fields(table, source)
    if not table.is_one_item and (absent := [name for name in (*source.column, *source.slice) if name not in present]):
        yield f"{file.name} has no column {', '.join(map(repr, absent))}. That is blank for its new items."
    fields = {name: text_field(table, name) for name in source.text}
    fields |= {name: label_field(table, name) for name in source.label}
    yield from (f"{name} is read from {field.name}." for name, field in fields.items() if field.name != name)
    for name in source.label:
        if names := table.label_names.get(table.columns[fields[name].position]):
            numbered = [f"{number} {label!r}" for number, label in enumerate(names)]
            yield f"The file names its labels: {', '.join(numbered[:12])}."
    if table.is_one_item and is_alone:
        yield f"{file.name} was read as one item. If its rows stand under a key, leave that key out of the names."
    if not table.is_one_item:
        yield from _ids_as_texts(table, source)
    if not source.split and not source.date:
        yield from _unread_splits(table)


def _ids_as_texts(table: Table, source: Source) -> Iterator[str]:
    fields = [table.field(name) for name in source.text]
    texts = [text for cells in table.sample for field in fields if (text := as_text(field.values(cells)).strip())]
    if not texts or not all(map(AN_ID.fullmatch, texts)):
        return
    found = f"The texts of {table.path.name} look like ids, such as {texts[0][:40]!r}."
    advice = "Texts are not looked up by id: join them into the table as a column, and name that with --text."
    name = re.split(r"[/\\]", texts[0])[-1].removesuffix(".txt")
    if file := next((file for depth in ("", "*/") for file in table.path.parent.glob(f"{depth}{name}.txt")), None):
        raise UserError(f"{found} Its text seems to be in {file}. {advice}")
    yield f"{found} {advice}"


def _unread_splits(table: Table) -> Iterator[str]:
    for position, column in enumerate(table.columns):
        if column_key(column) in ("split", "set", "subset", "partition", "fold", KEY):
            values = {cell_text(cells[position]).strip().lower() for cells in table.sample}
            if any(values) and values <= SPLIT_NAMES.keys():
                yield f"The column {column!r} names splits, and is not read. To keep them, add --split {column}."
