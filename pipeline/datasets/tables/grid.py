"""What every format is read into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

# A line or row number, with its cells or with why it cannot be read.
Record = tuple[int, Sequence[Any] | str]


@dataclass
class Grid:
    """One way to see a file as rows of cells."""

    records: Callable[[], Iterator[Record]]
    columns: list[str] | None = None  # where the format itself names them
    sheet: str | None = None  # which of a file's several tables this is
    size: int = 0
    text: str = ""
    delimiter: str = ""
    schema: Any = None  # Arrow's
    label_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that hold a class by its number
    is_one_item: bool = False
