"""CSV and TSV: any common delimiter, with proper quoting, none, or stray quotes."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from bs4 import UnicodeDammit

from pipeline.datasets import limits
from pipeline.errors import UserError

# The last is in no text, and so reads a table of one column.
DELIMITERS = (",", "\t", ";", "|", "\uffff")
# What programs save a language in when they do not save Unicode.
LEGACY_ENCODINGS = {"zh": "gb18030", "ja": "cp932", "ko": "cp949", "ar": "cp1256", "tr": "cp1254"}
LEGACY_ENCODINGS |= dict.fromkeys(("ru", "uk", "bg"), "cp1251") | dict.fromkeys(("pl", "cs", "hu"), "cp1250")
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

csv.field_size_limit(2**31 - 1)


def read_text(path: Path, encoding: str | None = None, language: str = "en") -> str:
    if path.stat().st_size > limits.TEXT_FILE_BYTES:
        raise UserError(f"{path} is over {limits.TEXT_FILE_BYTES >> 30} GB. Split it, or save it as Parquet.")
    data = path.read_bytes()
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise UserError(f"{path} cannot be read with --encoding {encoding}: {error}.") from None
    likely = ["utf-8", LEGACY_ENCODINGS.get(language, "cp1252"), "latin-1"]
    text = UnicodeDammit(data, user_encodings=likely).unicode_markup or ""
    if "\0" in text[:8]:
        raise UserError(f"{path} is not text in a known encoding. Name one, as in --encoding utf-16-le.")
    return text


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
    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, _with_stray_quotes(taken[0], delimiter)
            number += 1
            returned.extendleft(reversed(taken[1:]))
            taken.clear()


def _with_stray_quotes(line: str, delimiter: str) -> list[str]:
    """A cell counts as quoted only if a quote also closes it. Other quotes are text."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?:"((?:[^"]|"")*+)" *|"([^"]*+(?:"[^"{mark}]*+"[^"]*+)+?)"|([^{mark}]*))(?:{mark})')
    return [
        (match[1] or match[2] or "").replace('""', '"') if match[3] is None else match[3]
        for match in cell.finditer(line.rstrip("\r\n") + delimiter)
    ]
