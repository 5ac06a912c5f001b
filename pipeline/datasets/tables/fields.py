"""Cells as text, columns by name, and the fields nested inside a cell."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.errors import UserError, choices

EVERY = "*"
DEEPEST = 12
# A float keeps about this many digits, so a larger whole number in one has been rounded.
LARGEST_EXACT = 1e15
# How a list or an object starts once it has been written into a CSV cell, by Python or as JSON.
WRITTEN_OUT = ("['", '["', "[{", "{'", '{"', "[]")


def cell_text(value: Any) -> str:
    if isinstance(value, (str, int)):
        return str(value)
    if value is None or value != value:  # NaN is how pandas writes a blank
        return ""
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def find_column(columns: Sequence[str], name: str, where: object) -> int:
    """By exact name, by name regardless of case and spacing, or by number from 1."""
    for same in (name.__eq__, lambda column: column_key(column) == column_key(name)):
        found = [position for position, column in enumerate(columns) if same(column)]
        if len(found) == 1:
            return found[0]
        if found:
            numbers = " and ".join(str(position + 1) for position in found)
            raise UserError(f"Columns {numbers} of {where} are all called {name!r}. Rename all but one.")
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return int(name) - 1
    raise UserError(f"{where} has no column {name!r}. {choices(name, (column[:40] for column in columns[:200]))}")


def beginnings(name: str) -> list[str]:
    """The columns that a dotted name could start with, the longest first: a column's own name may hold dots."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]


def unpacked(value: Any) -> Any:
    """The list or object that a text spells out, or else the value as it is."""
    if isinstance(value, str) and value.startswith(WRITTEN_OUT) and value.endswith(("]", "}")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(value)
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    return value


def flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from flattened(value)
        else:
            yield value


@dataclass(frozen=True)
class Field:
    """A column, or a place inside its cells."""

    name: str
    position: int
    keys: tuple[str, ...] = ()

    def values(self, cells: Sequence[Any]) -> list[Any]:
        """One value, or one for each element of the lists that the keys run through."""
        values = [cells[self.position]]
        for key in self.keys:
            values = [inner for value in values for inner in _inside(unpacked(value), key)]
        return values

    def overlaps(self, other: Field) -> bool:
        """Whether one holds the other. Places in a list are not told apart."""
        ours, theirs = (
            [column_key(key) for key in field.keys if key != EVERY and not key.isdecimal()] for field in (self, other)
        )
        shared = min(len(ours), len(theirs))
        return self.position == other.position and ours[:shared] == theirs[:shared]


def _inside(value: Any, key: str) -> list[Any]:
    if isinstance(value, Mapping):
        if key == EVERY:
            return list(value.values())
        if key in value:
            return [value[key]]
        return [inner for name, inner in value.items() if column_key(str(name)) == column_key(key)]
    if not isinstance(value, list | tuple):
        return []
    if key == EVERY:
        return list(value)
    if key.isdecimal():
        return list(value[int(key) : int(key) + 1])
    return [inner for element in value for inner in _inside(element, key)]


def leaves(name: str, values: Iterable[Any]) -> dict[str, list[Any]]:
    """The filled values below a column, by the dotted name that reads them."""
    found = defaultdict(list)

    def visit(name: str, value: Any, depth: int) -> None:
        value = unpacked(value)
        if depth > DEEPEST:
            return
        if isinstance(value, Mapping):
            for key, inner in value.items():
                visit(f"{name}.{key}", inner, depth + 1)
        elif isinstance(value, list | tuple) and any(isinstance(element, Mapping) for element in value):
            for element in value:
                visit(name, element, depth + 1)
        elif isinstance(value, bytes) or cell_text(value).strip():
            found[name].append(value)

    for value in values:
        visit(name, value, 0)
    return found
