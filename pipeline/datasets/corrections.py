"""Labels that were corrected in a copy of the review table. They are kept beside the raw files."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.identity import resembles
from pipeline.datasets.readers.catalogue import reader, with_meanings
from pipeline.datasets.rows import Row
from pipeline.errors import UserError, choices, reason
from pipeline.items.columns import as_number
from pipeline.store.atomic import replacing
from pipeline.wording import counted

CORRECTIONS = ".corrections.parquet"
COLUMNS = {"id": pl.String, "target": pl.String, "label": pl.String, "batch": pl.Int64}
# The review table cuts a text a little after this.
COMPARED_CHARACTERS = 30_000
# A spreadsheet keeps at least this much of a number.
ROUNDING = 1e-5


class Correction(NamedTuple):
    id: str
    target: str
    label: str | None  # None leaves the item out
    batch: int  # the dataset's last at the time. A row of a later one that replaces the item brings its own label


@dataclass
class Review:
    """The rows of corrected review tables, and then what came of them."""

    rows: list[Row]
    ignored: list[str] = field(default_factory=list)  # labels that leave an item out, beside the dataset's own
    confirmed: bool = False  # an id counts even where its text is another
    corrections: list[Correction] = field(default_factory=list)
    changes: Counter[str] = field(default_factory=Counter)  # such as "real to fake"
    blank: int = 0

    def settle(self, rows: Sequence[Row], source: Source) -> None:
        """Finds the labels that differ from those of the dataset's `rows`."""
        if broken := next((row for row in self.rows if row.problem), None):
            raise UserError(f"{broken.origin} cannot be read: {broken.problem}.")
        items, meanings = _items(rows), with_meanings(source).changed(ignore=[*source.ignore, *self.ignored])
        classes = {str(item.labels["label"]) for item in items.values() if not item.problem}
        labelled = [row for row in self.rows if row.votes]
        self.blank = len(self.rows) - len(labelled)
        changed: dict[str, Row] = {}
        for row in labelled:
            row.labels = _labels(row, meanings, classes)
        for row, item in _Finder(items, self.confirmed).pairs(labelled):
            if not _differs(row, item):
                continue
            first = changed.setdefault(item.id, row)
            if any(first.labels.get(target, label) != label for target, label in row.labels.items()):
                raise UserError(f"{first.origin} and {row.origin} give one item two labels. Keep one of them.")
            if len(row.labels) > len(first.labels):
                changed[item.id] = row
        for name, row in changed.items():
            self.corrections += [Correction(name, *pair, rows[-1].batch) for pair in row.labels.items()]
            target = next(iter(row.labels))
            old, new = _label_of(items[name], target), row.labels[target]
            self.changes[f"{old or 'ignored'} to {new or 'ignored'}"] += 1

    def summary(self) -> Iterator[str]:
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in self.changes.most_common(8))
        yield f"Changed {counted(self.changes.total(), 'label')}" + (f": {kinds}." if kinds else ".")
        yield f"Rows read: {len(self.rows):,}. With a blank label, which changes nothing: {self.blank:,}."


def _items(rows: Sequence[Row]) -> dict[str, Row]:
    """With those that a label would bring back."""
    return {row.id: row for row in rows if row.problem in (None, labels.IGNORED, labels.TIED)}


def _label_of(item: Row, target: str) -> str | None:
    return None if item.problem else item.labels[target]


def _differs(row: Row, item: Row) -> bool:
    target, label = next(iter(row.labels.items()))
    return label != _label_of(item, target)


def _labels(row: Row, source: Source, classes: set[str]) -> dict[str, str | None]:
    """By target. The first is the one that the row names, and a grade brings its class after it."""
    written, grades = row.votes[0], reader(source.reader).grades
    if labels.is_ignored(written, source):
        return {"label": None}
    if written in classes:
        return {"label": written}
    if source.fake and not labels.unnamed(Counter([written]), source):
        graded = {grades: written} if grades and written in reader(source.reader).raw_labels else {}
        return {**graded, "label": labels.to_class(written, source)}
    raise UserError(
        f"{row.origin}: the label {written[:40]!r} is not one of this dataset's. "
        f"{choices(written, dict.fromkeys([*sorted(classes), *source.fake, *source.real]))} "
        f"To leave such items out, add --ignore {shlex.quote(written[:40])}."
    )


class _Finder:
    """A spreadsheet may have rounded an id or made a date of it, so an item is known by its text too."""

    def __init__(self, items: dict[str, Row], confirmed: bool) -> None:
        self.items, self.confirmed = items, confirmed
        self.by_text = defaultdict(list)
        for item in items.values():
            self.by_text[_opening(item)].append(item)

    def pairs(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
        """Each row with the item that it means."""
        undecided: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            first, *others = found = self._candidates(row)
            if others:
                undecided[tuple(item.id for item in found)].append(row)
            else:
                yield row, first
        for names, alike in undecided.items():
            yield from _copies(alike, [self.items[name] for name in names])

    def _candidates(self, row: Row) -> list[Row]:
        named, text = self.items.get(row.id), _opening(row)
        if named and text in ("", _opening(named)):
            return [named]
        if same := self.by_text.get(text):
            rounded = [item for item in same if _is_rounded(row.id, item.id)]
            if rounded or text:
                return rounded or same
        if named and (self.confirmed or resembles(row.text, named.text[:COMPARED_CHARACTERS])):
            return [named]
        if named:
            raise UserError(
                f"{row.origin} has the text {row.text[:60]!r}, but the item {row.id[:40]!r} has {named.text[:60]!r}. "
                "If this is the dataset's own review table, add --confirm to go by the ids."
            )
        raise UserError(
            f"{row.origin}: no item has the id {row.id[:40]!r} or this text. A review table corrects the labels of "
            "its own dataset's items. Delete the row, and give new items in a file of their own."
        )


def _opening(row: Row) -> str:
    return " ".join(row.text[:COMPARED_CHARACTERS].split())


def _is_rounded(written: str, name: str) -> bool:
    shown, exact = as_number(written.lower()), as_number(name.lower())
    return shown is not None and exact is not None and math.isclose(shown, exact, rel_tol=ROUNDING)


def _copies(rows: list[Row], items: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Rows that have lost their ids, and the items with their text. It must not matter which is which."""
    target = next(iter(rows[0].labels))
    wanted = Counter(row.labels.get(target) for row in rows)
    held = Counter(_label_of(item, target) for item in items)
    if wanted == held or wanted.keys() == held.keys() == {rows[0].labels[target]}:
        return
    if len(wanted) > 1 or len({tuple(item.images) for item in items}) > 1:
        raise UserError(
            f"{rows[0].origin}: no item has the id {rows[0].id[:40]!r}, and {len(items):,} have this text, such as "
            f"{items[0].id!r} and {items[1].id!r}. Put the right id back, as text, which a spreadsheet does not round."
        )
    yield from ((rows[0], item) for item in items)


def apply(corrections: Sequence[Correction], rows: Sequence[Row]) -> None:
    items = _items(rows) if corrections else {}
    for correction in corrections:
        if (item := items.get(correction.id)) and item.batch <= correction.batch:
            item.labels[correction.target] = correction.label
            item.problem = None if correction.label else labels.IGNORED


def read_corrections(folder: Path) -> list[Correction]:
    if not (file := folder / CORRECTIONS).exists():
        return []
    try:
        return [Correction(*row) for row in pl.read_parquet(file, columns=list(COLUMNS)).iter_rows()]
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{file} is damaged ({reason(error)}). Restore it with `dvc checkout`.") from None


def add_corrections(folder: Path, corrections: Sequence[Correction]) -> None:
    table = pl.DataFrame([*read_corrections(folder), *corrections], COLUMNS, orient="row")
    with replacing(folder / CORRECTIONS) as file:
        table.write_parquet(file)
