"""The columns that `--column` and `--slice` name."""

from collections.abc import Sequence

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.readers.values import label_field
from pipeline.datasets.rows import Reading
from pipeline.datasets.tables.fields import Field, column_key, leaves
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError, choices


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
        if role := next((role for role, other in taken if field.overlaps(other)), None):
            raise has_other_role(name, role)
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
