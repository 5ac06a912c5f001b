"""A table's cells on their way out: as JSON, as text or as Arrow columns, with as little changed as each allows."""

import base64
import math
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

from pipeline.datasets.tables.fields import cell_text


def as_json(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {str(key): as_json(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(as_json, cell))
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode()
    return cell if cell is None or isinstance(cell, str | int) else str(cell)


def spelled(cell: Any) -> str:
    """The cell as text that any file can hold. Half an emoji, which JSON allows, becomes a question mark."""
    text = cell_text(as_json(cell) if isinstance(cell, dict | list | tuple | bytes) else cell)
    return text.encode(errors="replace").decode()


def arrow_type(cells: Sequence[Any]) -> Any:
    """The type that holds all of a column's cells unchanged, or else text."""
    import pyarrow as pa
    from pyarrow import parquet

    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {date, datetime}:
        return pa.timestamp("us")
    if kinds <= {str} or (len(kinds) > 1 and kinds != {int, float}):
        return pa.string()
    try:
        kind = pa.array(cells).type
        # Arrow has types that Parquet lacks, such as an object with no fields.
        parquet.write_table(pa.schema({"column": kind}).empty_table(), pa.BufferOutputStream())
    except pa.ArrowException, OverflowError, UnicodeError:
        return pa.string()
    return kind


def arrow_column(cells: Sequence[Any], kind: Any) -> Any:
    import pyarrow as pa

    if kind == pa.string():
        cells = [None if cell is None or cell != cell else spelled(cell) for cell in cells]
    elif pa.types.is_timestamp(kind):
        cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
    return pa.array(cells, kind)
