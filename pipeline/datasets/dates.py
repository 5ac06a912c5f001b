"""A column of dates, read in the one order of day and month that fits all of it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from dateutil import parser

from pipeline.errors import UserError

# Fills in what a date leaves out, so that the result does not depend on today.
EPOCH = datetime(1970, 1, 1)
SPREADSHEET_DAY_0 = datetime(1899, 12, 30)


def _parse(value: str, day_first: bool) -> datetime | None:
    if value.isdecimal() and len(value) in (9, 10, 13):
        return datetime.fromtimestamp(int(value[:10]), UTC).replace(tzinfo=None)
    if re.fullmatch(r"\d{5}(\.\d+)?", value):
        return SPREADSHEET_DAY_0 + timedelta(days=float(value))
    if value.isdecimal() and len(value) not in (4, 8, 14):
        return None
    year_first = value[:4].isdecimal()
    try:
        moment = parser.parse(value, default=EPOCH, dayfirst=day_first and not year_first)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    # dateutil swaps day and month when it must. Here that means the order is the wrong one.
    first = value.replace("-", "/").replace(".", "/").split("/")[0]
    written = parser.parse(value, default=EPOCH, dayfirst=day_first, ignoretz=True) if first.isdecimal() else None
    if written and not year_first and int(first) != (written.day if day_first else written.month):
        return None
    return moment


def read_dates(values: Sequence[str], origins: Sequence[str]) -> list[str]:
    """The dates in ISO form, which sorts as text."""
    first_seen = dict(zip(reversed(values), reversed(origins), strict=True))
    orders = [{value: _parse(value, day_first) for value in first_seen} for day_first in (False, True)]
    whole = [order for order in orders if all(order.values())]
    if not whole:
        closest = max(orders, key=lambda order: sum(map(bool, order.values())))
        value = next(value for value in values if not closest[value])
        raise UserError(f"{first_seen[value]}: {value!r} is not a date like the others. Write 2024-01-31.")
    if value := next((value for value in values if whole[0][value] != whole[-1][value]), ""):
        raise UserError(f"{first_seen[value]}: {value!r} could be day first or month first. Write dates as 2024-01-31.")
    return [str(whole[0][value]).replace(" ", "T") for value in values]
