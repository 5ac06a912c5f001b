"""A column of dates, read in the one order of day and month that fits all of it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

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
EITHER_ORDER = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ])(\d\d?)\2 ?\d{2,4}(?![\d:])")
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
    except (ValueError, OverflowError):
        moment = None
    return moment, moment


def read_dates(values: Sequence[str], origins: Sequence[str]) -> list[str]:
    """The dates in ISO form, which sorts as text."""
    first_seen = dict(zip(reversed(values), reversed(origins), strict=True))
    readings = {value: _readings(value) for value in dict.fromkeys(values)}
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
