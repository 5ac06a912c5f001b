"""Parquet and Arrow, a batch of rows at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.datasets.tables.grid import Grid, Record
from pipeline.errors import UserError, reason

SUFFIXES = {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}
PARQUET, ARROW_FILE, ARROW_STREAM = MARKS = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
BATCH_ROWS = 512


def grid(path: Path, unpacked: bytes | None = None) -> Grid:
    """Of the file itself, or of its bytes if it was compressed as a whole."""
    import pyarrow as pa
    from pyarrow import ipc, parquet

    def opened() -> Any:
        return pa.memory_map(str(path)) if unpacked is None else pa.BufferReader(unpacked)

    def unreadable(error: Exception) -> UserError:
        return UserError(f"{path} is not a readable Parquet or Arrow file ({reason(error)}). Fetch or save it again.")

    def rows() -> Iterator[Record]:
        try:
            yield from enumerate(_rows(batches()), start=1)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise unreadable(error) from None

    batches: Callable[[], Iterable[Any]]
    start = opened().read(8)
    try:
        if start.startswith((ARROW_FILE, ARROW_STREAM)):
            table = (ipc.open_file if start.startswith(ARROW_FILE) else ipc.open_stream)(opened()).read_all()
            schema, size, batches = table.schema, len(table), lambda: table.to_batches(BATCH_ROWS)
        else:
            file = parquet.ParquetFile(path if unpacked is None else opened())
            schema, size, batches = file.schema_arrow, file.metadata.num_rows, lambda: file.iter_batches(BATCH_ROWS)
    except (pa.ArrowException, OSError) as error:
        raise unreadable(error) from None
    return Grid(rows, schema.names, size=size, schema=schema, label_names=_label_names(schema))


def _rows(batches: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*(column.to_pylist(maps_as_pydicts="lossy") for column in batch.columns), strict=True)


def _label_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores a class as a number, and its name in the schema."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: list(map(str, feature["names"])) for column, feature in features.items() if "names" in feature}
    except TypeError, KeyError, ValueError, AttributeError:
        return {}
