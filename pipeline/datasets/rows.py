"""What every reader yields: one Row for each row of its input, usable or not."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.config import Source


@dataclass
class Row:
    origin: str  # file and line, for messages
    text: str = ""
    labels: dict[str, str | None] = field(default_factory=dict)  # by target
    images: dict[str, Any] = field(default_factory=dict)  # by name: a path, the bytes, or None if not found
    id: str = ""
    split: str = ""
    group: str = ""
    date: str = ""
    needs_date: bool = True  # in a dated dataset. Scored rows may come from a file that has no dates
    votes: list[str] = field(default_factory=list)  # a table's tidy labels, before they become a class
    columns: dict[str, list[str]] = field(default_factory=dict)  # of each column and slice that its file has
    batch: int = 0  # which `add` brought it
    problem: str | None = None  # why it is left out


@dataclass
class Reading:
    """What a reader is given."""

    folder: Path
    source: Source
    scratch: Path  # for a reader that makes files
    keep_dateline: bool = False
    unread: list[str] = field(default_factory=list)  # the reader enters the columns that a flag could still name


def join_text(parts: Iterable[str]) -> str:
    """Title and body as one text, the same however the file wrote its line breaks, spaces and accents."""
    text = "\n".join(filter(None, (part.strip() for part in parts)))
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())
