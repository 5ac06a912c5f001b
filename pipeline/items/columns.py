"""What kind of metadata a column holds, and its cells without the differences that file formats bring.

A cell is a list of values, which is empty if it is blank. A saved `Columns` view holds tidy values, so these rules
are part of the detector format.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

Kind = Literal["category", "list", "number", "url", "text"]
Cell = Sequence[str]
# The cell of a column that was not given. It reads as blank, and is told from one by identity: a blank may be a clue.
ABSENT: Cell = []

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
BLANKS = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "nan", "null", *SPREADSHEET_ERRORS}
# Only the start of a longer value is read.
VALUE_CHARACTERS = 1000
# A column is of numbers, or of URLs, if this share of its values are. The others are then categories.
MOSTLY = 0.9
# So few different values are categories, even if they are written as numbers or as sentences.
FEW_VALUES = 12
# A text has at least this many words on average, and this share of its column's cells are different.
TEXT_WORDS, TEXT_VARIETY = 3, 0.2

SEPARATOR = re.compile(r" ?[,;|] ?")
URL = re.compile(r"(?:[a-z][a-z0-9+]*://(?:[^/@\s]*@)?)?(?:www\.)?((?:[\w-]+\.)+[a-z][a-z0-9-]+)(?::\d+)?(?:[/?#].*)?")
MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ t]00:00(?::00)?")
# Each way to write a number, with the mark that groups its thousands. A lone point is a decimal point, and a lone
# comma before three digits groups thousands.
NUMBER_FORMS = (
    (re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?"), ""),
    (re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), ","),
    (re.compile(r"\d+,\d+(e[-+]?\d{1,2})?"), ""),
    (re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?"), "."),
    (re.compile(r"[1-9]\d{0,2}( \d{3})+([.,]\d+)?"), " "),
    (re.compile(r"[1-9]\d{0,2}('\d{3})+([.,]\d+)?"), "'"),
)
NUMBER = re.compile(r"'?([-+\u2212]?)[$€£¥]? ?([\d.][\d.,' e+-]{0,30}?) ?([%km$€£¥]?)")
# Platforms show counts as `1.2K` and `3M`.
UNITS = {"%": 0.01, "k": 1e3, "m": 1e6}
# A float keeps this many digits. A longer whole number is an id, and stays as it is written.
DIGITS = 15


def as_number(value: str) -> float | None:
    """The number that a value in lower case spells, such as `1,200.5`, `3,5`, `$4`, `12%` or `1.2k`."""
    if not (found := NUMBER.fullmatch(value)):
        return None
    sign, digits, unit = found.groups()
    for form, thousands in NUMBER_FORMS:
        if form.fullmatch(digits):
            number = float(digits.replace(thousands, "").replace(",", ".")) * UNITS.get(unit, 1)
            return -number if sign in ("-", "\u2212") and number else number
    return None


def _plain(value: str) -> str:
    value = " ".join(unicodedata.normalize("NFKC", value[:VALUE_CHARACTERS]).casefold().split()).rstrip(". ")
    if value in BLANKS:
        return ""
    if (number := as_number(value)) is not None and not (value.isdecimal() and len(value) > DIGITS):
        return f"{number:.{DIGITS}g}"
    return day[1] if (day := MIDNIGHT.fullmatch(value)) else value


def _tidy_value(value: str, kind: Kind) -> list[str]:
    if kind == "list":
        return list(map(_plain, SEPARATOR.split(value[:VALUE_CHARACTERS])))
    plain = _plain(value)
    return [url[1] if kind == "url" and (url := URL.fullmatch(plain)) else plain]


def tidy_cells(cells: Iterable[Cell], kind: Kind) -> list[list[str]]:
    """In lower case, with a list split, a URL as its host and a number in one spelling. No cell affects another."""
    known: dict[str, list[str]] = {}
    tidied = []
    for cell in cells:
        for value in cell:
            if value not in known:
                known[value] = _tidy_value(value, kind)
        tidied.append(list(dict.fromkeys(part for value in cell for part in known[value] if part)))
    return tidied


def column_kind(cells: Iterable[Cell]) -> Kind:
    filled = [cell for cell in tidy_cells(cells, "category") if cell]
    counts = Counter(value for cell in filled for value in cell)
    if not counts:
        return "category"
    if sum(count for value, count in counts.items() if URL.fullmatch(value)) >= MOSTLY * counts.total():
        return "url"
    if any(len(cell) > 1 for cell in filled):
        return "list"
    if sum(count for value, count in counts.items() if as_number(value) is not None) >= MOSTLY * counts.total():
        return "number" if len(counts) > FEW_VALUES else "category"
    if _are_written_lists(counts):
        return "list"
    # In a script without spaces a word is about two characters.
    words = sum(count * (value.count(" ") + 1 + _wide_characters(value) / 2) for value, count in counts.items())
    is_varied = len(counts) > max(FEW_VALUES, TEXT_VARIETY * len(filled))
    return "text" if is_varied and words >= TEXT_WORDS * len(filled) else "category"


def _wide_characters(value: str) -> int:
    return 0 if value.isascii() else sum(unicodedata.east_asian_width(character) == "W" for character in value)


def _are_written_lists(values: Iterable[str]) -> bool:
    """`tax,jobs` is a list, since its parts come back in other company and other places. `Austin, Texas` is not."""
    split = [SEPARATOR.split(value) for value in values]
    uses = Counter(part for parts in split for part in set(parts))
    places = Counter(part for part, _ in {(part, place) for parts in split for place, part in enumerate(parts)})
    several = [parts for parts in split if len(parts) > 1]
    recombined = sum(
        all(uses[part] > 1 for part in parts) and any(places[part] > 1 for part in parts) for parts in several
    )
    return len(several) >= len(split) / 4 and recombined >= len(several) / 2


def numbers_of(cells: Iterable[Cell]) -> np.ndarray:
    """One for each tidy cell, which is NaN if the cell has none."""
    return np.array([as_number(cell[0]) if cell else None for cell in cells], dtype=np.float64)


def quantile_edges(numbers: np.ndarray, bins: int) -> np.ndarray:
    """The least, the greatest, and up to `bins` - 1 numbers between that part the rest into equal shares."""
    return np.unique(np.nanquantile(numbers, np.linspace(0, 1, bins + 1), method="lower"))
