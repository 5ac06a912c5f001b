"""Gives each item its story, its group and its split, and enters the new ones in the ledger."""

from dataclasses import dataclass

import numpy as np

from pipeline.datasets import copies, grouping
from pipeline.datasets.ledger import UNBATCHED, Entry, Ledger, entry_of
from pipeline.datasets.links import Links, short_hash
from pipeline.datasets.rows import Row
from pipeline.datasets.splits import Draw

TORN = "tied to items in different splits"


@dataclass
class Placement:
    groups: list[str]
    splits: list[str]
    retold: np.ndarray  # whether it is a test item whose story is also in train or valid
    stories: np.ndarray  # by text or by a viral image
    viral: list[bool]  # for each much-used image
    ledger: Ledger


def place(
    rows: list[Row], keys: list[str], links: Links, ledger: Ledger, draw: Draw, arriving: np.ndarray
) -> Placement:
    """A row's `split` is the given one, if any. `arriving` marks the rows that are being added now.

    `keys` name the rows by their content. A row that cannot be placed without a leak gets its `problem`.
    """
    everyone, is_test = np.arange(len(rows)), np.array([row.split == "test" for row in rows])
    is_drawn = [row.split not in ("valid", "test") for row in rows]
    strata = ["" if row.split == "test" else "/".join(map(str, row.labels.values())) for row in rows]
    entries = [entry_of(ledger, row.id) for row in rows]
    names = [short_hash(row.group) if row.group else key for row, key in zip(rows, keys, strict=True)]
    ties = [_numbered(names), links.kinds["near_text"], links.kinds["near_image"]]

    told = grouping.name_stories(links, keys, [entry and entry.story for entry in entries], is_test)
    viral = grouping.viral_images(links.much_used, strata, is_test)
    users = [np.array(sharing) for sharing, is_viral in zip(links.much_used, viral, strict=True) if is_viral]
    stories = [
        copies.clusters(len(rows), [np.stack([sharing[:-1], sharing[1:]]) for sharing in users]),
        _numbered(told),
    ]
    # A given test split stays as it is, so a story's items there are a group of their own.
    sided = [2 * partition + is_test for partition in stories]

    def entry(item: int, group: str, batch: int) -> Entry:
        return Entry(group, told[item], batch, strata[item] if is_drawn[item] else None)

    groups = [entry and entry.group for entry in entries]
    ledger = ledger | {
        rows[item].id: entry(item, old.group, UNBATCHED) for item, old in enumerate(entries) if old and not old.story
    }
    unknown = np.array([group is None for group in groups])
    batch = 1 + max((old.batch for old in ledger.values()), default=UNBATCHED)
    for new, joins, number in ((unknown & ~arriving, [], UNBATCHED), (unknown & arriving, sided, batch)):
        if new.any():
            split_of = draw.of(ledger.values()) if draw.test else lambda _: "train"
            groups = grouping.name_groups(
                groups, new, ties=ties, stories=joins, keys=names, strata=strata, split_of=split_of
            )
            for item in everyone[new].tolist():
                if group := groups[item] or (None if is_drawn[item] else names[item]):
                    groups[item], ledger[rows[item].id] = group, entry(item, group, number)

    split_of = draw.of(ledger.values())
    splits = []
    for row, group, drawn in zip(rows, groups, is_drawn, strict=True):
        row.problem = None if group else TORN
        splits.append((split_of(group) if drawn else row.split) if group else "")
    in_test = np.array([split == "test" for split in splits])
    learned = np.array([split in ("train", "valid") for split in splits])
    final = np.array([group or name for group, name in zip(groups, names, strict=True)])
    if any(old.batch == UNBATCHED for old in ledger.values()):
        # These were split without their stories. Folds and intervals can still keep to them, on each side.
        merged = grouping.join_stories(final, [2 * partition + in_test for partition in stories], strata)
        final = np.unique(final)[merged]
    retold = in_test & np.any([np.isin(partition, partition[learned]) for partition in (*ties, *stories)], axis=0)
    return Placement(final.tolist(), splits, retold, copies.joined(stories), viral, ledger)


def _numbered(names: list[str]) -> np.ndarray:
    return np.unique(names, return_inverse=True)[1]
