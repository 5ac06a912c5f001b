"""A split by date: train is the oldest rows, and test the newest."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.datasets.labels import listing
from pipeline.datasets.splits import shares
from pipeline.errors import UserError

# Where many rows have one date, a cut may fall far from the usual shares, but no split may be smaller than this.
LEAST_SHARES = {"train": 1 / 3, "valid": 0.02, "test": 0.05}


def split_by_date(date: str, cuts: Mapping[str, str]) -> str:
    return "test" if date >= cuts["test_from"] else "valid" if date >= cuts["valid_from"] else "train"


def date_cuts(dates: Sequence[str]) -> dict[str, str] | None:
    """The first dates of valid and test that come nearest to the usual shares. None if no cut is sound."""
    days, counts = np.unique(dates, return_counts=True)
    before, usual = (np.cumsum(counts) - counts) / len(dates), shares()
    # For each start of test, valid starts at the date nearest to its usual place that leaves both sides enough.
    earliest = np.searchsorted(before, LEAST_SHARES["train"])
    latest = np.searchsorted(before, before - LEAST_SHARES["valid"], "right") - 1
    sound = np.flatnonzero((earliest <= latest) & (1 - before >= LEAST_SHARES["test"]))
    if not len(sound):
        return None
    test = sound[np.abs(1 - before[sound] - usual["test"]).argmin()]
    wanted = before[test] * usual["train"] / (1 - usual["test"])
    valid = earliest + np.abs(before[earliest : latest[test] + 1] - wanted).argmin()
    return {"valid_from": str(days[valid]), "test_from": str(days[test])}


def current_cuts(dates: Sequence[str], recorded: Mapping[str, str], *, appended: bool) -> dict[str, str]:
    """The recorded cuts hold until rows are appended. Then they move forward, and never back."""
    if len(recorded) == 2 and not appended:
        return dict(recorded)
    cuts = date_cuts(dates)
    if cuts and appended:
        return {name: max(date, recorded.get(name, "")) for name, date in cuts.items()}
    if cuts:
        return cuts | dict(recorded)
    raise UserError(
        f"These dates cannot be cut into train, valid and test with a third of the rows in train. Too many rows "
        f"share one: {listing(Counter(date.removesuffix('T00:00:00') for date in dates))}. Give finer dates, "
        "or add the data with --test or --split, or with no flag for a drawn split."
    )
