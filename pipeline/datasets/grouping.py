"""Groups: the items that share a split. Copies and the user's own groups always do, and stories where they can."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import binom

from pipeline.datasets import copies
from pipeline.datasets.links import Links
from pipeline.datasets.stories import find_stories

# A much-used image is viral if its users' labels agree more than this chance allows. Otherwise it is a placeholder.
CHANCE = 0.01
# Stories that overlap the user's groups could chain up most of the data. A chain stops at this share of a class,
CHAINED_SHARE = 0.25
# and even one story at this share, or where the class would have fewer groups than this to split.
STORY_SHARE, LEAST_GROUPS = 0.8, 8

# A key for each item; for a story, a number from 0. Items with the same key belong together.
Partition = np.ndarray


def name_stories(links: Links, keys: Sequence[str], known: Sequence[str | None], is_test: np.ndarray) -> list[str]:
    """Each item's story, named after one of its items. A known story keeps its name, and new retellings join it.

    Test items come second, so that they have no say in how the others are grouped.
    """
    numbers = links.text_numbers
    names: dict[int, str] = {}  # by text
    for number, story in zip(numbers.tolist(), known, strict=True):
        if story and number >= 0:
            names[number] = min(story, names.get(number, story))
    first_keys = dict(sorted(zip(numbers.tolist(), keys, strict=True), reverse=True))
    for chosen in (numbers[~is_test], numbers):
        texts = np.unique(chosen[chosen >= 0]).tolist()
        places = {names[text]: place for place, text in enumerate(texts) if text in names}
        settled = np.array([places[names[text]] if text in names else -1 for text in texts], dtype=np.int64)
        if (settled < 0).any():
            for text, leader in zip(texts, find_stories(links.texts.take(texts), settled).tolist(), strict=True):
                names.setdefault(text, names.get(texts[leader]) or first_keys[texts[leader]])
    return [story or names.get(number, key) for story, number, key in zip(known, numbers.tolist(), keys, strict=True)]


def viral_images(much_used: list[list[int]], strata: Sequence[str], is_test: np.ndarray) -> list[bool]:
    """For each much-used image, whether it says something about the label. No test label is read."""
    sizes = Counter(stratum for stratum, hidden in zip(strata, is_test, strict=True) if not hidden)

    def is_viral(users: list[int]) -> bool:
        seen = Counter(strata[item] for item in users if not is_test[item])
        chances = (binom.sf(count - 1, seen.total(), sizes[name] / sizes.total()) for name, count in seen.items())
        return min(chances, default=1) < CHANCE

    return list(map(is_viral, much_used))


def join_stories(groups: Partition, stories: Sequence[Partition], strata: Sequence[str]) -> np.ndarray:
    """Merges the groups that share a story, the smallest story first, while every class can still be split.

    For each item, it gives the rank of the first of the groups that it was merged with.
    """
    numbers = np.unique(groups, return_inverse=True)[1].tolist()
    rows: dict[int, Counter[str]] = defaultdict(Counter)
    for number, stratum in zip(numbers, strata, strict=True):
        rows[number][stratum] += 1
    sizes, groups_with = Counter(strata), Counter(stratum for counts in rows.values() for stratum in counts)
    parents = list(range(len(rows)))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for partition in stories:
        members = defaultdict(list)
        for item, story in enumerate(partition.tolist()):
            members[story].append(item)
        for _, _, items in sorted((len(items), story, items) for story, items in members.items() if len(items) > 1):
            roots = sorted({root(numbers[item]) for item in items})
            merged, told = (
                sum((rows[joined] for joined in roots), Counter[str]()),
                Counter(strata[item] for item in items),
            )
            lost = Counter(stratum for joined in roots for stratum in rows[joined]) - Counter(merged.keys())
            if all(
                merged[name] <= min(max(CHAINED_SHARE * sizes[name], 2 * told[name]), STORY_SHARE * sizes[name])
                and groups_with[name] - count >= LEAST_GROUPS
                for name, count in lost.items()
            ):
                groups_with.subtract(lost)
                rows[roots[0]] = merged
                for joined in roots:
                    parents[joined] = roots[0]
    return np.array([root(number) for number in numbers])


def name_groups(
    known: Sequence[str | None],
    new: np.ndarray,
    *,
    ties: Sequence[Partition],
    stories: Sequence[Partition],
    keys: Sequence[str],
    strata: Sequence[str],
    split_of: Callable[[str], str],
) -> list[str | None]:
    """`known` with a group for each `new` item: that of the known items it belongs with, or else a new one.

    An item that is tied to groups of different splits stays None: wherever it went, it would leak.
    """
    groups, everyone = list(known), np.arange(len(known))
    anchors = _anchors(ties, groups, np.flatnonzero(new), split_of)
    # First alone, so that one such item does not take all of its author's other new posts with it.
    items = np.array([item for item in np.flatnonzero(new).tolist() if len(anchors[item]) < 2], dtype=np.int64)
    tied = copies.clusters(len(known), [copies.same_key(partition[items], items) for partition in ties])
    sets = defaultdict(list)
    for item in items.tolist():
        sets[tied[item]].append(item)
    free = _follow(list(sets.values()), anchors, groups, strict=True)
    free = _follow(free, _anchors(stories, groups, items, split_of), groups, strict=False)

    is_free = np.isin(everyone, [item for members in free for item in members])
    merged = join_stories(tied, [np.where(is_free, story, -1 - everyone) for story in stories], strata).tolist()
    names: dict[int, str] = {}
    for item in np.flatnonzero(is_free).tolist():
        names[merged[item]] = min(keys[item], names.get(merged[item], keys[item]))
    return [names[merged[item]] if is_free[item] else group for item, group in enumerate(groups)]


def _anchors(
    partitions: Sequence[Partition], groups: Sequence[str | None], items: np.ndarray, split_of: Callable[[str], str]
) -> dict[int, dict[str, str]]:
    """For each of the items, a group from each split that it shares a key with."""
    found: dict[int, dict[str, str]] = defaultdict(dict)
    placed = sorted(((group, item) for item, group in enumerate(groups) if group), reverse=True)
    splits = {group: split_of(group) for group, _ in placed}
    for partition in partitions if placed else []:
        keys, by_key = partition.tolist(), defaultdict[object, dict[str, str]](dict)
        for group, item in placed:
            by_key[keys[item]][splits[group]] = group
        for item in items.tolist():
            found[item] = by_key.get(keys[item], {}) | found[item]
    return found


def _follow(
    sets: list[list[int]], anchors: dict[int, dict[str, str]], groups: list[str | None], *, strict: bool
) -> list[list[int]]:
    """Puts each set of items in the group that it is anchored to, and gives back the sets that have no anchor."""
    free = []
    for items in sets:
        found = {pair for item in items for pair in anchors.get(item, {}).items()}
        if not found:
            free.append(items)
        elif not strict or len({split for split, _ in found}) == 1:
            for item in items:
                groups[item] = min(group for _, group in found)
    return free
