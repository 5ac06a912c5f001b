"""CSV and TSV: any common delimiter, with proper quoting, none, or stray quotes."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from pipeline.datasets.tables.contents import decode, read_bytes

# The last is in no text, and so reads a table of one column.
DELIMITERS = (",", "\t", ";", "|", "\uffff")
SAMPLE_ROWS = 200
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

csv.field_size_limit(2**31 - 1)


def read_text(path: Path, encoding: str | None = None, language: str = "en") -> str:
    return decode(read_bytes(path), path, encoding, language).text


def lines(text: str) -> Iterator[str]:
    return (match[0] for match in LINE.finditer(text))


def _plain(line: str, delimiter: str) -> list[str]:
    return line.rstrip("\r\n").split(delimiter)


def is_unquoted(text: str, delimiter: str, width: int) -> bool:
    """Whether quotes are plain characters: the file is not valid CSV, yet every line has its cells."""
    if any(line.count(delimiter) != width - 1 for line in lines(text) if delimiter in line):
        return False
    try:
        deque(csv.reader(lines(text), delimiter=delimiter, strict=True), maxlen=0)
    except csv.Error:
        return not any(delimiter not in line and '"' in line for line in lines(text))
    return False


def is_saved_with_quoting(text: str, delimiter: str) -> bool:
    """Whether a file that was published without quoting has been saved with it: every quote is then an escape."""
    mark = re.escape(delimiter)
    outside = re.sub(rf'(?<![^{mark}\r\n])"(?:[^"]|"")*+"(?![^{mark}\r\n])', "", text)
    return '"' not in outside and ('""' in text or text.startswith('"'))


def records(text: str, delimiter: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and cells. A line whose quotes do not pair up stands alone."""
    source, taken, returned = lines(text), list[str](), deque[str]()

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(source, None)) is not None:
            taken.append(line)
            yield line

    if not quoted:
        yield from enumerate((_plain(line, delimiter) for line in source), start=1)
        return
    number, sample = 1, cache(lambda: _first_records(text, delimiter))
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                if len(taken) > 1 and _are_rows(taken, cells, delimiter, sample):
                    yield from enumerate((_plain(line, delimiter) for line in taken), start=number)
                else:
                    yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, _with_stray_quotes(taken[0], delimiter)
            number += 1
            returned.extendleft(reversed(taken[1:]))
            taken.clear()


def _first_records(text: str, delimiter: str) -> list[list[str]]:
    return list(islice(csv.reader(lines(text), delimiter=delimiter), SAMPLE_ROWS))


def _are_rows(taken: list[str], cells: list[str], delimiter: str, sample: Callable[[], list[list[str]]]) -> bool:
    """Whether what reads as one record is rows between two stray quotes.

    Then each line has all its cells, and in some other column they hold what whole rows do, such as labels.
    """
    if any(line.count(delimiter) != len(cells) - 1 for line in taken if line.strip()):
        return False
    rows = [_plain(line, delimiter) for line in taken if line.strip()]
    for position, cell in enumerate(cells):
        if "\n" not in cell and "\r" not in cell:
            usual = {cell, *(other[position] for other in sample() if len(other) == len(cells))} - {""}
            if sum(row[position] in usual for row in rows) >= max(2, len(rows) / 2):
                return True
    return False


def _with_stray_quotes(line: str, delimiter: str) -> list[str]:
    """A cell counts as quoted only if a quote also closes it. Other quotes are text."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?:"((?:[^"]|"")*+)" *|"([^"]*+(?:"[^"{mark}]*+"[^"]*+)+?)"|([^{mark}]*))(?:{mark})')
    return [
        (match[1] or match[2] or "").replace('""', '"') if match[3] is None else match[3]
        for match in cell.finditer(line.rstrip("\r\n") + delimiter)
    ]
