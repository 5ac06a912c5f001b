"""Which rows are one item: a later row corrects an earlier one, and rows that repeat an id and a text are votes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pipeline.datasets import labels
from pipeline.datasets.links import ImageFacts, short_hash
from pipeline.datasets.rows import Row

REPLACED, VOTED = "replaced by a row that was appended later", "counted as a vote on an earlier row with its id"
# A spreadsheet has cut such an id to its first digits, so it may stand for any number of posts.
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)
# A correction keeps this share of the shorter text's runs of characters.
KEPT_RUNS, RUN = 0.5, 5


@dataclass
class Identities:
    """Takes the rows a batch at a time. Each gets an id that no other item has, or a reason why it is no item."""

    images: ImageFacts
    rounded: int = 0  # rows with a rounded id
    # For each row that took the place of a wholly different one: both.
    overwritten: list[tuple[Row, Row]] = field(default_factory=list)
    _items: dict[str, list[Row]] = field(default_factory=dict)  # by the id as it was written
    _written: dict[str, str] = field(default_factory=dict)  # by an item's own id
    _uses: Counter[str] = field(default_factory=Counter)

    def settle(self, rows: Sequence[Row], *, has_ids: bool) -> None:
        # A row whose label is ignored or tied says that its item no longer has one. A blank label says nothing.
        heeded = (row for row in rows if row.problem in (None, labels.IGNORED, labels.TIED))
        for _, batch in groupby(heeded, key=lambda row: row.batch):
            by_id = defaultdict(list)
            for row in batch:
                by_id[row.id or short_hash(self._content(row))].append(row)
            for written, same in by_id.items():
                self.rounded += len(same) if has_ids and ROUNDED.fullmatch(written) else 0
                self._enter(written, self._voted(same) if has_ids and len(same) > 1 else same)

    def _content(self, row: Row) -> str:
        return "/".join([row.text, *self.images.digests_of(row)])

    def _voted(self, rows: list[Row]) -> list[Row]:
        ballots = defaultdict(list)
        for row in rows:
            ballots[self._content(row), row.split].append(row)
        standing = []
        for same in ballots.values():
            first, *others = voters = [row for row in same if not row.problem] or same[:1]
            if others:
                first.labels["label"] = labels.majority([str(row.labels["label"]) for row in voters])
                first.problem = None if first.labels["label"] else labels.TIED
            for row in others:
                row.problem = VOTED
            standing.append(first)
        return standing

    def _enter(self, written: str, rows: list[Row]) -> None:
        family = self._written.get(written, written)
        earlier = self._items.get(family, [])
        named = earlier if written == family else [old for old in earlier if old.id == written]
        # Where different texts share an id, a row replaces its own. Failing that, it replaces them all.
        contents = set(map(self._content, rows)) if named else set()
        same = [old for old in named if self._content(old) in contents]
        replaced = same or ([] if ROUNDED.fullmatch(written) else named)
        by_content, taken = {self._content(old): old for old in reversed(same)}, set()
        for row in rows:
            old = by_content.get(self._content(row)) if same else next(iter(replaced), None)
            if old:
                self._inherit(row, old)
            row.id = old.id if old and old.id not in taken else self._new_id(family)
            taken.add(row.id)
        for old in replaced:
            old.problem = old.problem or REPLACED
        gone = {old.id for old in replaced}
        self._items[family] = [old for old in earlier if old.id not in gone] + rows

    def _inherit(self, row: Row, old: Row) -> None:
        row.split, row.group, row.date = row.split or old.split, row.group or old.group, row.date or old.date
        row.columns = old.columns | row.columns
        if not self._is_correction(row, old):
            self.overwritten.append((row, old))

    def _is_correction(self, row: Row, old: Row) -> bool:
        if not (row.text and old.text):
            return bool(set(self.images.digests_of(row)) & set(self.images.digests_of(old)))
        return resembles(row.text, old.text)

    def _new_id(self, family: str) -> str:
        name = ""
        while not name or name in self._written:
            self._uses[family] += 1
            name = family if self._uses[family] == 1 else f"{family}#{self._uses[family]}"
        self._written[name] = family
        return name


def resembles(text: str, old: str) -> bool:
    """Whether it could be the old text, edited."""
    if text == old:
        return True
    ours, theirs = _runs(text), _runs(old)
    return len(ours & theirs) >= KEPT_RUNS * min(len(ours), len(theirs))


def _runs(text: str) -> set[str]:
    plain = " ".join(text.casefold().split())
    return {plain[start : start + RUN] for start in range(max(len(plain) - RUN, 0) + 1)}
