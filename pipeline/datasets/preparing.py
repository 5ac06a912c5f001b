"""From a reader's rows to the item table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pipeline.config import Source
from pipeline.datasets import corrections
from pipeline.datasets.audit import EMPTY, audit
from pipeline.datasets.corrections import Review
from pipeline.datasets.date_splits import current_cuts, split_by_date
from pipeline.datasets.dates import read_dates
from pipeline.datasets.identity import Identities
from pipeline.datasets.labels import BLANK
from pipeline.datasets.ledger import Ledger, read_ledger
from pipeline.datasets.links import ImageFacts, find_links
from pipeline.datasets.placing import place
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.readers.table import added_rows
from pipeline.datasets.rows import Reading, Row
from pipeline.datasets.splits import LEAST_ROWS, SPLITS, Draw
from pipeline.errors import UserError
from pipeline.items.dataset import METADATA


@dataclass
class Prepared:
    items: pl.DataFrame
    targets: list[str]
    audit: dict[str, Any]
    ledger: Ledger
    split: str  # official, date or generated
    date_cuts: dict[str, str]
    # Each row of the last batch that took the place of a wholly different one, with that one.
    overwritten: list[tuple[Row, Row]]
    missing_image: str | None  # a name from the last batch, if none of its images was found
    image_problems: str  # why, if some of the last batch's images were found and none can be read
    absent_columns: list[str]  # named as a column or a slice, and in no file


def prepare(reading: Reading, seed: int, *, appended: bool = False, review: Review | None = None) -> Prepared:
    """`appended` says that the last batch is being added now, and `review` has the labels that are being corrected."""
    source = reading.source
    rows = [*reader(source.reader).read(reading), *added_rows(reading)]
    images = ImageFacts.of({path for row in rows for path in row.images.values() if path})
    _check_rows(rows, images)
    # The first batch settles which splits are given, so that a later one cannot move its items.
    given = {row.split for row in rows if row.batch <= 1 and not row.problem}
    identities = Identities(images)
    identities.settle(rows, has_ids=bool(source.id))
    corrections.apply(corrections.read_corrections(reading.folder), rows)
    if review:
        review.settle(rows, source)
        corrections.apply(review.corrections, rows)
    kept = _usable(rows, source, images)
    cuts = _split_by_date(kept, source, appended) if source.date else {}
    given |= {row.split for row in kept} if cuts else set()

    paths = [images.paths_of(row) for row in kept]
    digests = [[images.digests[path] for path in files] for files in paths]
    links = find_links([row.text for row in kept], digests, images)
    keys = [text or hashes[0] for text, hashes in zip(links.text_keys, digests, strict=True)]
    ledger, last = read_ledger(reading.folder), rows[-1].batch
    arriving = np.array([not ledger or (appended and row.batch == last) for row in kept])
    placed = place(kept, keys, links, ledger, Draw(seed, "test" not in given, "valid" not in given), arriving)

    targets = list(kept[0].labels)
    items = pl.DataFrame(
        {
            "id": [row.id for row in kept],
            "text": [row.text for row in kept],
            "images": pl.Series([[path.as_posix() for path in files] for files in paths], dtype=pl.List(str)),
            "split": placed.splits,
            "group": placed.groups,
            **{target: [row.labels[target] for row in kept] for target in targets},
            "image_hashes": pl.Series(digests, dtype=pl.List(str)),
            **{METADATA + name: _cells(kept, name) for name in (*source.column, *source.slice)},
            "copies": links.joined(),
            "story": placed.stories,
            **links.kinds,
        }
    )
    items = items.with_columns(
        leaked=(pl.col("split") == "test") & pl.col("split").is_in(["train", "valid"]).any().over("copies"),
        retold=pl.Series(placed.retold),
    ).filter(pl.Series([not row.problem for row in kept]))
    for target in targets:
        _require_trainable(items, target, source)
    named = {name: path for row in rows if row.batch == last for name, path in row.images.items()}
    return Prepared(
        items.drop("copies", "story", *links.kinds),
        targets,
        audit(rows, items, links, images, placed.viral, source.column) | {"rounded_ids": identities.rounded},
        placed.ledger,
        "generated" if "test" not in given else "date" if cuts else "official",
        cuts,
        [(row, old) for row, old in identities.overwritten if row.batch == last],
        next(iter(named), None) if source.image and not any(named.values()) else None,
        _why_unreadable(named.values(), images),
        [name for name in (*source.column, *source.slice) if not any(name in row.columns for row in rows)],
    )


def _cells(rows: list[Row], column: str) -> pl.Series:
    return pl.Series([row.columns.get(column, []) for row in rows], dtype=pl.List(str))


def _check_rows(rows: list[Row], images: ImageFacts) -> None:
    for row in rows:
        if not row.problem and not all(row.labels.values()):
            row.problem = BLANK
        elif not row.problem and not row.text and not images.digests_of(row):
            row.problem = EMPTY


def _why_unreadable(paths: Iterable[Path | None], images: ImageFacts) -> str:
    """Nothing, if any can be read or none was found."""
    found = list(dict.fromkeys(filter(None, paths)))
    if not found or not all(path in images.problems for path in found):
        return ""
    examples = {images.problems[path]: path.name for path in reversed(found)}
    counts = Counter(images.problems[path] for path in found)
    reasons = (f"{examples[why][:80]!r} is {why} ({count:,} in all)" for why, count in counts.items())
    return f"No image can be read. {'; '.join(reasons)}."


def _usable(rows: list[Row], source: Source, images: ImageFacts) -> list[Row]:
    for row in rows:
        if not row.problem and source.date and not row.date and not row.split:
            if row.needs_date:
                row.problem = "blank date"
            else:
                row.split = "train"
    kept = [row for row in rows if not row.problem]
    if not kept:
        reasons = "; ".join(f"{why} ({count:,})" for why, count in Counter(row.problem for row in rows).items())
        why = _why_unreadable([*images.digests, *images.problems], images)
        raise UserError(f"No row is usable: {reasons or 'there are no rows below the header'}. {why}".strip())
    return kept


def _split_by_date(rows: list[Row], source: Source, appended: bool) -> dict[str, str]:
    """Gives each row that has no split the one of its date. Returns the cuts."""
    dated = [row for row in rows if not row.split]
    if not dated:
        return {}
    dates = read_dates([row.date for row in dated], [row.origin for row in dated])
    recorded = source.model_dump(include={"valid_from", "test_from"}, exclude_none=True)
    cuts = current_cuts(dates, recorded, appended=appended)
    for row, date in zip(dated, dates, strict=True):
        row.split = split_by_date(date, cuts)
    return cuts


def _require_trainable(items: pl.DataFrame, target: str, source: Source) -> None:
    counts, classes = Counter(items.select(target, "split").iter_rows()), Counter(items[target])
    if len(classes) < 2:
        raise UserError(f"Every usable row has the label {items[target][0]!r}. A detector needs two classes.")
    for name, size in sorted(classes.items()):
        if counts[name, "train"] < LEAST_ROWS["train"]:
            raise UserError(
                f"The class {name[:40]!r} is too small to split: {counts[name, 'train']} of its {size} rows fall in "
                f"train, which needs {LEAST_ROWS['train']}. {_why_few(items.filter(items[target] == name), source)}"
            )
    for split in SPLITS:
        if sum(counts[name, split] > 0 for name in classes) < 2:
            name = min((name for name in classes if not counts[name, split]), key=lambda name: (classes[name], name))
            raise UserError(
                f"The class {name[:40]!r} is too small to split: none of its {classes[name]} rows fall in {split}, "
                f"which needs two classes. {_why_few(items.filter(items[target] == name), source)}"
            )


def _why_few(items: pl.DataFrame, source: Source) -> str:
    """For one class: what holds its rows together, and what to do."""
    advice = "Add rows to it, correct its label, or leave it out with --ignore."
    groups = items["group"].n_unique()
    if source.date or groups == len(items):
        return f"The rows are split by date. {advice}" if source.date else advice
    ties = {"near_text": "copies of one text", "near_image": "copies of one image"}
    causes = [cause for kind, cause in ties.items() if items[kind].n_unique() < len(items)]
    causes += [f"rows with one value of {source.group!r}"] if source.group else []
    return f"They are in {groups} groups, because {' and '.join(causes) or 'retellings'} stay together. {advice}"
