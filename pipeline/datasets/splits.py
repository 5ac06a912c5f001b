"""Which split a group falls in. A draw depends on the seed and on the ledger alone, so new rows move no old ones."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import median

from pipeline.datasets.ledger import UNBATCHED, Entry
from pipeline.items.dataset import SPLITS

TEST_SHARE, VALID_SHARE = 0.30, 0.15
# The rows that each class should have in each split, the most needed first.
LEAST_ROWS = {"train": 2, "test": 1, "valid": 1}
# A group with this share of the rows, and this many times the usual size, goes to train while there is room. Its items
# are all right or all wrong together, so in valid or test it would decide the score.
OUTSIZED_SHARE, OUTSIZED_MULTIPLE = 0.005, 10


def draw(seed: int, purpose: str, group: str) -> float:
    """A number in [0, 1) that is fixed for the group."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{group}".encode()).digest()[:6]) / 2**48


def shares(*, test: bool = True, valid: bool = True) -> dict[str, float]:
    """Of the splits that are drawn."""
    rest = 1 - TEST_SHARE if test else 1
    found = {"train": rest * (1 - VALID_SHARE if valid else 1), "valid": rest * VALID_SHARE, "test": TEST_SHARE}
    return {split: found[split] for split, drawn in zip(SPLITS, (True, valid, test), strict=True) if drawn}


@dataclass(frozen=True)
class Draw:
    """`test` and `valid` say whether that split is drawn. One that is given is not."""

    seed: int
    test: bool = True
    valid: bool = True

    def alone(self, group: str) -> str:
        """The split of a group that is drawn by its name, with no regard to the others."""
        if self.test and draw(self.seed, "test", group) < TEST_SHARE:
            return "test"
        return "valid" if self.valid and draw(self.seed, "valid", group) < VALID_SHARE else "train"

    def of(self, entries: Iterable[Entry]) -> Callable[[str], str]:
        """Gives the split of each group."""
        dealer = _Dealer(self.seed, shares(test=self.test, valid=self.valid))
        batches: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for entry in entries:
            if entry.batch == UNBATCHED:
                dealer.splits[entry.group] = self.alone(entry.group)
            if entry.stratum is not None:
                batches[entry.batch][entry.group][entry.stratum] += 1
        for batch in sorted(batches):
            dealer.deal(batches[batch])
        return lambda group: dealer.splits.get(group) or self.alone(group)


@dataclass
class _Dealer:
    """Deals out whole groups, a batch at a time, so that each class keeps to the shares."""

    seed: int
    shares: dict[str, float]
    splits: dict[str, str] = field(default_factory=dict)  # by group
    dealt: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows, by split and class

    def deal(self, groups: dict[str, Counter[str]]) -> None:
        totals: Counter[str] = Counter()
        for (_, stratum), count in self.dealt.items():
            totals[stratum] += count
        for group, rows in groups.items():
            totals.update(rows)
            if group in self.splits:
                self._give(group, rows, self.splits[group])
        new = {group: rows for group, rows in groups.items() if group not in self.splits}
        waiting = Counter(stratum for rows in new.values() for stratum in rows)
        usual = median(rows.total() for rows in groups.values())
        outsized = max(OUTSIZED_SHARE * totals.total(), OUTSIZED_MULTIPLE * usual)

        def turn(group: str) -> tuple[int, float]:
            """The rarest class chooses first. Large groups mostly come before small ones, which fill the gaps."""
            rarest = min(totals[stratum] for stratum in new[group])
            return rarest, -new[group].total() * (0.5 + draw(self.seed, "turn", group))

        for group in sorted(new, key=turn):
            rows = new[group]
            to_train = rows.total() > outsized and self._has_room(rows, totals)
            split = "train" if to_train else self._emptiest(rows, totals)
            self._give(group, rows, self._needy(rows, waiting) or split)
            waiting.subtract(rows.keys())

    def _give(self, group: str, rows: Counter[str], split: str) -> None:
        self.splits[group] = split
        for stratum, count in rows.items():
            self.dealt[split, stratum] += count

    def _needy(self, rows: Counter[str], waiting: Counter[str]) -> str | None:
        """A split that lacks one of these classes, if the class has no groups to spare."""
        for stratum in sorted(rows, key=lambda stratum: (waiting[stratum], stratum)):
            if waiting[stratum] > sum(LEAST_ROWS.values()):
                break
            drawn = (split for split in LEAST_ROWS if split in self.shares)
            lacking = {split: LEAST_ROWS[split] - self.dealt[split, stratum] for split in drawn}
            if waiting[stratum] <= sum(max(count, 0) for count in lacking.values()):
                return next(split for split, count in lacking.items() if count > 0)
        return None

    def _has_room(self, rows: Counter[str], totals: Counter[str]) -> bool:
        return all(self.dealt["train", name] + rows[name] <= self.shares["train"] * totals[name] for name in rows)

    def _emptiest(self, rows: Counter[str], totals: Counter[str]) -> str:
        """By Sainte-Lague's rule for seats, with each class weighed by how much of it the group holds."""

        def fullness(split: str) -> float:
            seats = (count * (self.dealt[split, name] + count / 2) / totals[name] ** 2 for name, count in rows.items())
            return sum(seats) / self.shares[split]

        return min(self.shares, key=fullness)
