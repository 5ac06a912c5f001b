"""What the values of a field mean as a text, a name, votes or images."""

import base64
import binascii
import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.rows import join_text
from pipeline.datasets.tables.fields import EVERY, LARGEST_EXACT, Field, cell_text, flattened, leaves, unpacked
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError
from pipeline.items.images import suffix_for

LABEL_WORDS = re.compile(r"label|verdict|choices|class|veracity|rating|target|fake|answer", re.IGNORECASE)
TEXT_WORDS = re.compile(r"^(full_?)?(text|body|content)$", re.IGNORECASE)
# `predict` puts an apostrophe before a cell that a spreadsheet would run as a formula.
PROTECTED = re.compile(r"'(?:\s*[=+\-@]|[\t\r])")
CLOSING_QUOTE = re.compile(r"\S'(?!\w)")
INLINE_IMAGE = re.compile(r"data:image/[\w.+-]+;base64,")


def text_field(table: Table, name: str) -> Field:
    """A text that spells out an object is still a text."""
    field = table.field(name)
    holds_texts = any(isinstance(value, str) for cells in table.sample for value in field.values(cells))
    return field if holds_texts else _narrowed(table, field, TEXT_WORDS)


def label_field(table: Table, name: str) -> Field:
    return _narrowed(table, table.field(name), LABEL_WORDS)


def _narrowed(table: Table, field: Field, words: re.Pattern[str]) -> Field:
    """The field or, where it holds objects, the one field in them that is called by one of these words."""
    name = field.name
    inside = leaves(name, (value for cells in table.sample for value in field.values(cells)))
    if not inside or name in inside:
        return field
    likely = [leaf for leaf in inside if words.search(leaf.rpartition(".")[2])]
    if len(likely) != 1:
        names = ", ".join((likely or list(inside))[:20])
        raise UserError(f"{name!r} in {table.path} holds objects. Name the field to read: {names}.")
    return table.field(likely[0])


def as_text(values: list[Any], is_scored: bool = False) -> str:
    """A list is joined with spaces. Outside a file that `predict` wrote, an apostrophe may open a quotation."""
    if len(values) != 1 or not isinstance(text := values[0], str):
        return " ".join(filter(None, map(cell_text, flattened(values))))
    if isinstance(words := unpacked(text), list) and all(isinstance(word, str) for word in words):
        return " ".join(words)
    return text[1:] if PROTECTED.match(text) and (is_scored or not CLOSING_QUOTE.search(text)) else text


def as_name(values: list[Any]) -> str:
    """An id or a group. A column of whole numbers is often saved as 12.0 once one of its cells is blank."""
    value = values[0] if len(values) == 1 else values
    if isinstance(value, float) and abs(value) >= LARGEST_EXACT:
        return f"{value:.16E}"
    name = cell_text(value).strip()
    name = name[1:] if PROTECTED.match(name) else name
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


def as_values(values: list[Any]) -> list[str]:
    """A cell of metadata, without its blanks."""
    names = (join_text([as_name([value])]) for value in flattened(map(unpacked, values)))
    return list(dict.fromkeys(filter(None, names)))


def named_labels(source: Source) -> set[str | None]:
    return {labels.tidy(value) for value in (*source.fake, *source.real, *source.ignore)}


class Votes:
    """Reads one label field. A value that the source names stays as it is stored, be it a number or a list."""

    def __init__(self, table: Table, name: str, source: Source) -> None:
        self.field, self._named = label_field(table, name), named_labels(source)
        names = [labels.tidy(label) for label in table.label_names.get(table.columns[self.field.position], [])]
        numbered = enumerate(names if self._named & set(names) else [])
        self._names = {str(number): label for number, label in numbered if str(number) not in self._named}
        self._known: dict[str, str | None] = {}

    def of(self, cells: list[Any], origin: str) -> Iterator[str]:
        for value in map(unpacked, self.field.values(cells)):
            text = self._only(value, cells, origin) if isinstance(value, list | tuple) else as_text([value])
            if text not in self._known:
                label = labels.tidy(text)
                self._known[text] = self._names.get(label or "", label)
            if label := self._known[text]:
                yield label

    def _only(self, value: Any, cells: list[Any], origin: str) -> str:
        if labels.tidy(stored := cell_text(cells[self.field.position])) in self._named:
            return stored
        if len(value) > 1:
            name = self.field.name
            raise UserError(
                f"{origin}: {name!r} holds several labels, {cell_text(value)[:80]}. Take the first with "
                f"--label {name}.0, or count them as votes with --label '{name}.{EVERY}'."
            )
        return as_text(value)


def as_images(values: list[Any], finder: ImageFinder) -> dict[str, Path | bytes | None]:
    """Names of files, or the images themselves, which are named by their content."""
    images: dict[str, Path | bytes | None] = {}
    for value in flattened(map(unpacked, values)):
        if isinstance(value, Mapping):
            value = next(filter(None, map(value.get, ("bytes", "path", "url", "src"))), cell_text(value))
        if isinstance(value, str) and (start := INLINE_IMAGE.match(value)):
            try:
                value = base64.b64decode(value[start.end() :])
            except binascii.Error, ValueError:
                value = value.encode(errors="replace")  # and so it is counted as unreadable
        if isinstance(value, bytes) and value:
            images[hashlib.sha256(value).hexdigest()[:32] + suffix_for(value)] = value
        else:
            images |= finder.find(cell_text(value))
    return images
