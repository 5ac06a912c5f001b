"""Splits that depend only on the seed and an item's group, so that new rows move no old ones."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

SPLITS = ("train", "valid", "test")
TEST_SHARE, VALID_SHARE = 0.30, 0.15


def draw(seed: int, purpose: str, group: str) -> float:
    """A number in [0, 1) that is fixed for the group."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{group}".encode()).digest()[:6]) / 2**48


def split_of(group: str, seed: int, *, test: bool = True, valid: bool = True) -> str:
    """`test` and `valid` say whether that split is to be drawn; an official one is not."""
    if test and draw(seed, "test", group) < TEST_SHARE:
        return "test"
    return "valid" if valid and draw(seed, "valid", group) < VALID_SHARE else "train"


def name_groups(
    clusters: Sequence[int], keys: Sequence[str], known: Sequence[str | None], seed: int
) -> list[str | None]:
    """Each item's group. An item keeps the group that it is known by, and its new copies join it.

    A new item that ties together groups of different splits gets None: wherever it went, it would leak.
    """
    members = defaultdict(list)
    for item, cluster in enumerate(clusters):
        members[cluster].append(item)
    groups = list(known)
    for items in members.values():
        old = {group for item in items if (group := known[item])}
        if len({split_of(group, seed) for group in old}) <= 1:
            name = min(old or {keys[item] for item in items})
            for item in items:
                groups[item] = known[item] or name
    return groups


def date_cuts(dates: Sequence[str]) -> dict[str, str]:
    """The first dates of valid and test, in the usual shares."""
    ordered = sorted(dates)
    test = int(len(ordered) * (1 - TEST_SHARE))
    return {"valid_from": ordered[int(test * (1 - VALID_SHARE))], "test_from": ordered[test]}


def split_by_date(date: str, cuts: Mapping[str, str]) -> str:
    return "test" if date >= cuts["test_from"] else "valid" if date >= cuts["valid_from"] else "train"
