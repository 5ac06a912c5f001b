"""CSV that is safe to open in a spreadsheet, whatever its cells hold."""

import csv
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if risky and not NUMBER.fullmatch(cell) else cell


def write_delimited(path: Path | None, rows: Iterable[Iterable[str]], delimiter: str = ",") -> None:
    """To a file, or else to standard output. Without a byte order mark, Excel does not take a file for UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") if path else nullcontext(sys.stdout) as file:
        csv.writer(file, delimiter=delimiter).writerows(map(as_text, row) for row in rows)
