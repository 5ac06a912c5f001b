"""The columns that `--column` and `--slice` name."""

import re
from collections.abc import Sequence
from typing import Any

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.readers.values import as_values, label_field
from pipeline.datasets.rows import Reading
from pipeline.datasets.tables.fields import Field, column_key, leaves
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError, choices

# A number whose one mark could be its decimal point, or could part its thousands.
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
DECIMAL_COMMA = re.compile(r"[-+]?([\d.]+,\d+|\d+(\.\d{3}){2,})")
DECIMAL_POINT = re.compile(r"[-+]?([\d,]+\.\d+|\d+(,\d{3}){2,})")


class Metadata:
    """Reads one column. Its other numbers, or else the file's delimiter, say what `1,234` and `1.234` mean."""

    def __init__(self, table: Table, field: Field) -> None:
        values = (value for cells in table.sample for value in as_values(field.values(cells)))
        clear = [value for value in values if not EITHER_MARK.fullmatch(value)]
        commas, points = (any(map(form.fullmatch, clear)) for form in (DECIMAL_COMMA, DECIMAL_POINT))
        self.field, self._has_decimal_comma = field, (commas or table.delimiter == ";") and not points

    def of(self, cells: list[Any]) -> list[str]:
        return as_values(list(map(self._with_decimal_point, self.field.values(cells))))

    def _with_decimal_point(self, value: Any) -> Any:
        if self._has_decimal_comma and isinstance(value, str) and EITHER_MARK.fullmatch(value.strip()):
            return value.replace(".", "").replace(",", ".")
        return value


def metadata_fields(table: Table, source: Source) -> dict[str, Field]:
    """Those that the table has."""
    known = reader(source.reader)
    numbered = known.numbered if source.text == known.columns.get("text") else {}
    columns = {name: numbered.get(column_key(name), name) for name in (*source.column, *source.slice)}
    fields = {name: table.field(column) for name, column in columns.items() if _is_in(table, column)}
    if not fields:
        return {}
    taken = [("label", label_field(table, name)) for name in source.label]
    for role, names in (("id", [source.id]), ("split", [source.split]), ("image", source.image)):
        taken += [(role, table.field(name)) for name in names if name]
    for name, field in fields.items():
        if other_role := next((role for role, other in taken if field.overlaps(other)), None):
            raise has_other_role(name, other_role)
        inside = leaves(name, (value for cells in table.sample for value in field.values(cells)))
        if inside and name not in inside:
            raise UserError(f"{name!r} in {table.path.name} holds objects. Name a field: {', '.join([*inside][:20])}.")
    return fields


def _is_in(table: Table, name: str) -> bool:
    return table.has(name) or (name.isdecimal() and 1 <= int(name) <= len(table.columns))


def has_other_role(name: str, role: str) -> UserError:
    return UserError(f"{name!r} holds each row's {role}, so it cannot also be a --column or a --slice. Leave it out.")


def fixed_fields(reading: Reading, fields: Sequence[str]) -> dict[str, int]:
    """For a layout that names no columns: where each column and slice is among these `fields`."""
    places, keys = {}, list(map(column_key, fields))
    for name in (*reading.source.column, *reading.source.slice):
        if column_key(name) in ("id", "label", "label6", "split"):
            raise has_other_role(name, column_key(name))
        if column_key(name) not in keys:
            raise UserError(f"This dataset has no column {name!r}. {choices(name, fields)}")
        places[name] = keys.index(column_key(name))
    reading.unread = [field for place, field in enumerate(fields) if place not in places.values()]
    return places
