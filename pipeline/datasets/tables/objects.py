"""JSON in the shapes that programs write a table in."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.datasets.tables import delimited
from pipeline.datasets.tables.fields import beginnings, column_key
from pipeline.datasets.tables.grid import Grid, Record
from pipeline.errors import UserError

SUFFIXES = {".json", ".jsonl", ".ndjson", ".jsonlines"}
# The column for the key that a row stood under, and the one for keys that are too rare to be columns.
KEY, RARE_FIELDS = "key", "other_fields"
MANY_KEYS, RARE_SHARE = 256, 0.01
WRAPPING_DEPTH = 3
BETWEEN_VALUES = re.compile(r"[\s,]*")
DECODER = json.JSONDecoder(strict=False)

Numbered = Callable[[], Iterator[tuple[int, Any]]]


def grids(text: str, path: Path, wanted: Sequence[str]) -> list[Grid]:
    """Every way to see the text as a table, the likeliest first."""
    first_lines = list(islice(filter(str.strip, delimited.lines(text)), 3))
    if len(first_lines) > 1 and _is_json_lines(first_lines):
        return [_listed(lambda: _lines(text), wanted, text=text)]
    try:
        values = list(_documents(text))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    if len(values) == 1 and isinstance(values[0], dict):
        return _shapes(values[0], wanted)
    return [_of_list([row for value in values for row in (value if isinstance(value, list) else [value])], wanted)]


def _parsed(line: str) -> Any:
    try:
        return DECODER.decode(line)
    except ValueError, RecursionError:
        return None


def _is_json_lines(first_lines: list[str]) -> bool:
    """The first line may be the damaged one, but does not open an indented document."""
    first, *others = first_lines
    if isinstance(_parsed(first), dict | list):
        return True
    return not first.lstrip().startswith("[") and any(line[0] == "{" and _parsed(line) for line in others)


def _lines(text: str) -> Iterator[tuple[int, Any]]:
    """A line may hold a whole page of rows."""
    for number, line in enumerate(delimited.lines(text), start=1):
        if _is_rows(value := _parsed(line)):
            yield from ((number, row) for row in value)
        elif line.strip():
            yield number, value


def _documents(text: str) -> Iterator[Any]:
    end = 0
    while (gap := BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        value, end = DECODER.raw_decode(text, gap.end())
        yield value


def grid_of(objects: Numbered, wanted: Sequence[str], **details: Any) -> Grid:
    """A column for each key. Where keys are countless, the rare ones share a column, so that rows stay short."""
    counts, size = Counter[Any](), 0
    for _, item in objects():
        size += 1
        counts.update(item.keys() if isinstance(item, Mapping) else ())
    named = {column_key(start) for name in wanted for start in beginnings(name)}
    least = RARE_SHARE * size if len(counts) > MANY_KEYS else 0
    keys = [key for key, count in counts.items() if count >= least or column_key(str(key)) in named]
    rare = counts.keys() - keys

    def rows() -> Iterator[Record]:
        for number, item in objects():
            if not isinstance(item, Mapping):
                yield number, "not a JSON object"
            elif rare:
                yield number, [*map(item.get, keys), {key: value for key, value in item.items() if key in rare}]
            else:
                yield number, [*map(item.get, keys)]

    return Grid(rows, [*map(str, keys), *([RARE_FIELDS] if rare else [])], **details)


def _listed(values: Numbered, wanted: Sequence[str], **details: Any) -> Grid:
    """Objects name their cells. Lists and bare texts are rows as a sheet's are, with a header or without."""
    first = [value for _, value in islice(values(), delimited.SAMPLE_ROWS)]
    if any(isinstance(value, dict) for value in first):
        return grid_of(values, wanted, **details)
    if first and all(isinstance(value, str) for value in first):
        return Grid(lambda: ((number, [value]) for number, value in values()), ["text"], **details)
    return Grid(lambda: ((number, row if isinstance(row, list) else [row]) for number, row in values()), **details)


def _of_list(rows: list[Any], wanted: Sequence[str], **details: Any) -> Grid:
    return _listed(lambda: enumerate(rows, start=1), wanted, size=len(rows), **details)


def _shapes(document: dict[str, Any], wanted: Sequence[str]) -> list[Grid]:
    """An object is a table itself, or wraps some, or is one item."""
    direct = list(_tables(document, wanted))
    tables = sorted(direct or _wrapped(document, wanted, ()), key=lambda grid: -grid.size)
    item = _of_list([document], wanted, is_one_item=True)
    # Where an article and its comments both have the wanted columns, the article is meant.
    return [item, *tables] if wanted and not direct else [*tables, item]


def _tables(value: Any, wanted: Sequence[str], **details: Any) -> Iterator[Grid]:
    """The tables that a value is, without looking further inside it."""
    if _is_rows(value):
        yield _of_list(value, wanted, **details)
    if not isinstance(value, dict) or not value:
        return
    parts = list(value.values())
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        yield _of_list([dict(zip(map(str, names), row, strict=False)) for row in data], wanted, **details)
    elif len(parts) > 1 and all(_is_rows(part) and part[0].keys() == parts[0][0].keys() for part in parts):
        yield _of_list([_keyed(row, key) for key, part in value.items() for row in part], wanted, **details)
    elif all(isinstance(part, list) and len(part) == len(parts[0]) > 1 for part in parts):
        if not all(map(_is_rows, parts)):
            rows = [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
            yield _of_list(rows, wanted, **details)
    elif all(isinstance(part, dict) for part in parts) and parts[0].keys() & parts[-1].keys():
        if len(parts) > 1:
            yield _of_list([_keyed(row, key) for key, row in value.items()], wanted, **details)
        if all(part.keys() == parts[0].keys() for part in parts) and _is_index(parts[0]):
            yield _of_list([{name: part[key] for name, part in value.items()} for key in parts[0]], wanted, **details)


def _wrapped(document: dict[str, Any], wanted: Sequence[str], keys: tuple[str, ...]) -> Iterator[Grid]:
    """The tables that stand under a key, each named as a sheet is."""
    for key, value in document.items():
        tables = list(_tables(value, wanted, sheet=".".join([*keys, key])))
        yield from tables
        if isinstance(value, dict) and not tables and len(keys) < WRAPPING_DEPTH:
            yield from _wrapped(value, wanted, (*keys, key))


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_index(column: dict[str, Any]) -> bool:
    """Whether these are a column's cells by row, as pandas writes them: numbered, or all of one type."""
    if all(key.isdecimal() for key in column):
        return True
    return len({type(cell) for cell in column.values() if cell is not None}) == 1 and not any(
        isinstance(cell, dict) or _is_rows(cell) for cell in column.values()
    )


def _keyed(row: Any, key: str) -> Any:
    return row | {KEY: row.get(KEY, key)} if isinstance(row, dict) else row
