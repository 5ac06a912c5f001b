"""A column of dates, read in the one order of year, month and day that fits all of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from pipeline.errors import UserError

# Fills in what a date leaves out, so that the result does not depend on today. Its year is a leap year that no
# date is in, and so marks a date without one.
NO_YEAR = datetime(4, 1, 1)
EPOCH, SPREADSHEET_DAY_0 = datetime(1970, 1, 1), datetime(1899, 12, 30)
# Time since 1970 in seconds, or in thousandths, millionths or billionths of one, by its number of digits.
UNITS_A_SECOND = {9: 1, 10: 1, 13: 10**3, 16: 10**6, 19: 10**9}
NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d\d?)?")
# Only a date that is all numbers, with its year last, can be in either order.
EITHER_ORDER = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ])(\d\d?)\2 ?\d{4}(?![\d:])")
SHORT_YEAR = re.compile(r"(?<![\d:./-])(?P<first>\d\d?)([-/. ]) ?(?P<middle>\d\d?)\2 ?(?P<last>\d\d?)(?![\d:])")
SHORT_ASIAN_YEAR = re.compile(r"(?<!\d)\d\d(?=[年년])")
# As in strptime, a year of two digits is from 1969 to 2068.
FIRST_SHORT_YEAR = 1969
# Numbers that run from a month's first week to its last are days, unless those at the other end vary half as much.
FIRST_WEEK, LAST_WEEK = 7, 28
EAST_ASIAN = str.maketrans({"年": "-", "月": "-", "日": " ", "년": "-", "월": "-", "일": " "})


def _from_number(value: str) -> datetime | None:
    number = float(value)
    digits = f"{number:.0f}" if number.is_integer() else f"{number:f}".partition(".")[0]
    if len(digits) in UNITS_A_SECOND:
        return EPOCH + timedelta(seconds=number // UNITS_A_SECOND[len(digits)])
    if len(digits) == 5:
        return SPREADSHEET_DAY_0 + timedelta(days=number)
    return _from_words(digits, False) if len(digits) in (4, 8, 12, 14) else None


def _from_words(value: str, day_first: bool) -> datetime:
    # A zone's name alone, such as CST, can mean several offsets, and is passed over.
    moment = parser.parse(value, default=NO_YEAR, dayfirst=day_first, tzinfos=lambda name, offset: offset)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _readings(value: str) -> tuple[datetime | None, datetime | None]:
    """With the month first, and with the day first."""
    try:
        if NUMBER.fullmatch(value):
            moment = _from_number(value)
        elif found := EITHER_ORDER.search(value):
            # dateutil swaps day and month when it must. Here that means the order is the wrong one.
            first, second = int(found[1]), int(found[3])
            return (
                _from_words(value, False) if first <= 12 and second <= 31 else None,
                _from_words(value, True) if second <= 12 and first <= 31 else None,
            )
        else:
            moment = _from_words(value.translate(EAST_ASIAN).replace("- ", "-"), False)
    except ValueError, OverflowError:
        moment = None
    return moment, moment


def _full_year(digits: str) -> int:
    return FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100


def _is_date(year: str, month: str, day: str) -> bool:
    try:
        date(_full_year(year), int(month), int(day))
    except ValueError:
        return False
    return len(year) == 2


def _are_days(numbers: Iterable[str], others: Iterable[str]) -> bool:
    ours, theirs = sorted(map(int, numbers)), sorted(map(int, others))
    spans_month = ours[0] <= FIRST_WEEK and ours[-1] >= LAST_WEEK
    return spans_month and 2 * (theirs[-1] - theirs[0]) < ours[-1] - ours[0]


def _with_full_years(origins: Mapping[str, str]) -> dict[str, str]:
    """Each value with a year of four digits. A year of two may stand first or last, as in 24/01/31."""
    full = {value: SHORT_ASIAN_YEAR.sub(lambda year: str(_full_year(year[0])), value) for value in origins}
    found = {value: match for value in origins if (match := SHORT_YEAR.search(value))}
    parts = [match.group("first", "middle", "last") for match in found.values()]
    if not parts:
        return full
    firsts, middles, lasts = zip(*parts, strict=True)
    year_first = all(map(_is_date, firsts, middles, lasts, strict=True))
    year_last = all(map(_is_date, lasts, middles, firsts, strict=True)) or all(
        map(_is_date, lasts, firsts, middles, strict=True)
    )
    if year_first and year_last:
        year_first, year_last = _are_days(lasts, firsts), _are_days(firsts, lasts)
        if not (year_first or year_last):
            value = next(iter(found))
            raise UserError(f"{origins[value]}: {value[:40]!r} could have its year first or last. Write 2024-01-31.")
    for value, match in found.items():
        first, middle, last = match.group("first", "middle", "last")
        written = f"{_full_year(first)}-{middle}-{last}" if year_first else f"{first}/{middle}/{_full_year(last)}"
        full[value] = value.replace(match[0], written, 1) if year_first or len(last) == 2 else ""
    return full


def read_dates(values: Sequence[str], origins: Sequence[str]) -> list[str]:
    """The dates in ISO form, which sorts as text."""
    first_seen = dict(zip(reversed(values), reversed(origins), strict=True))
    full = _with_full_years({value: first_seen[value] for value in values})
    readings = {value: _readings(written) for value, written in full.items()}
    for value, moments in readings.items():
        if any(moment and moment.year <= NO_YEAR.year for moment in moments):
            raise UserError(f"{first_seen[value]}: {value[:40]!r} has no year. Write dates as 2024-01-31.")
    orders = [{value: moments[order] for value, moments in readings.items()} for order in (0, 1)]
    whole = [order for order in orders if all(order.values())]
    if not whole:
        closest = max(orders, key=lambda order: sum(map(bool, order.values())))
        value = next(value for value in values if not closest[value])
        raise UserError(f"{first_seen[value]}: {value[:40]!r} is not a date like the others. Write 2024-01-31.")
    if value := next((value for value in values if whole[0][value] != whole[-1][value]), ""):
        raise UserError(f"{first_seen[value]}: {value!r} could be day first or month first. Write dates as 2024-01-31.")
    return [str(whole[0][value]).replace(" ", "T") for value in values]
