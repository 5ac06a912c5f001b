"""From a reader's rows to the item table."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from pipeline.config import Source
from pipeline.datasets import copies, splits
from pipeline.datasets.audit import EMPTY, audit
from pipeline.datasets.dates import read_dates
from pipeline.datasets.links import ImageFacts, find_links, short_hash
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.rows import Reading, Row
from pipeline.errors import UserError

# Beside the raw data: the group of every item that `add` has seen. A row that is added later cannot rename one.
LEDGER = ".groups.parquet"
LEAST_IN_TRAIN = 2


@dataclass
class Prepared:
    items: pl.DataFrame
    audit: dict[str, Any]
    ledger: pl.DataFrame
    split: str  # official, date or generated
    date_cuts: dict[str, str]


def prepare(reading: Reading, seed: int) -> Prepared:
    rows = list(reader(reading.source.reader).read(reading))
    images = ImageFacts.of({path for row in rows for path in row.images.values() if path})
    kept = _usable(rows, images, reading.source)
    paths = [[path for path in dict.fromkeys(row.images.values()) if path in images.digests] for row in kept]
    digests = [[images.digests[path] for path in own if path] for own in paths]
    links = find_links([row.text for row in kept], digests, images.thumbnails)

    ledger_file = reading.folder / LEDGER
    ledger: dict[str, str] = dict(pl.read_parquet(ledger_file).iter_rows()) if ledger_file.exists() else {}
    keys = [
        short_hash(row.group) if row.group else text or own[0]
        for row, text, own in zip(kept, links.text_keys, digests, strict=True)
    ]
    everyone = np.arange(len(kept))
    ties = [copies.same_key(values, everyone) for values in (keys, [row.id for row in kept])]
    groups = splits.name_groups(links.joined(*ties).tolist(), keys, [ledger.get(row.id) for row in kept], seed)
    assigned, kind, cuts = _splits(kept, groups, keys, reading.source, seed)
    ledger |= {row.id: group for row, group in zip(kept, groups, strict=True) if group}

    items = pl.DataFrame(
        {
            "id": [row.id for row in kept],
            "text": [row.text for row in kept],
            "images": pl.Series([[path.as_posix() for path in own if path] for own in paths], dtype=pl.List(str)),
            "split": assigned,
            "group": [group or key for group, key in zip(groups, keys, strict=True)],
            **{target: [row.labels[target] for row in kept] for target in kept[0].labels},
            "image_hashes": pl.Series(digests, dtype=pl.List(str)),
            "copies": links.joined(),
            **links.kinds,
        }
    ).filter(pl.Series([not row.problem for row in kept]))
    repeat = pl.int_range(pl.len()).over("id") + 1
    items = items.with_columns(
        id=pl.when(repeat == 1).then("id").otherwise(pl.format("{}#{}", "id", repeat)),
        leaked=(pl.col("split") == "test") & (pl.col("split") != "test").any().over("copies"),
        retold=(pl.col("split") == "test") & (pl.col("split") != "test").any().over("group"),
    )
    for target in kept[0].labels:
        _require_trainable(items, target)
    return Prepared(
        items.drop("copies", *links.kinds),
        audit(rows, items, links, images),
        pl.DataFrame(sorted(ledger.items()), schema=["id", "group"], orient="row"),
        kind,
        cuts,
    )


def _usable(rows: list[Row], images: ImageFacts, source: Source) -> list[Row]:
    """Gives every other row its reason, and every usable one an id."""
    for row in rows:
        own = [images.digests[path] for path in row.images.values() if path and path in images.digests]
        if not row.problem and not all(row.labels.values()):
            row.problem = "blank label"
        elif not row.problem and not row.text and not own:
            row.problem = EMPTY
        elif not row.problem and source.date and not row.date and not row.split:
            row.problem = "blank date"
        row.id = row.id or short_hash("/".join([row.text, *own]))
    latest = {row.id: row.batch for row in rows if not row.problem}
    for row in rows:
        if not row.problem and row.batch < latest[row.id]:
            row.problem = "replaced by a row that was appended later"
    kept = [row for row in rows if not row.problem]
    if not kept:
        reasons = "; ".join(f"{why} ({count:,})" for why, count in Counter(row.problem for row in rows).items())
        raise UserError(f"No row is usable: {reasons or 'there are no rows below the header'}.")
    return kept


def _splits(
    rows: list[Row], groups: list[str | None], keys: list[str], source: Source, seed: int
) -> tuple[list[str], str, dict[str, str]]:
    given = [row.split for row in rows]
    kind, cuts = "official" if "test" in given else "generated", {}
    if source.date and (dated := [item for item, row in enumerate(rows) if not row.split]):
        dates = read_dates([rows[item].date for item in dated], [rows[item].origin for item in dated])
        kind = "date"
        cuts = splits.date_cuts(dates) | source.model_dump(include={"valid_from", "test_from"}, exclude_none=True)
        for item, date in zip(dated, dates, strict=True):
            given[item] = splits.split_by_date(date, cuts)
    # The first batch settles which splits are drawn, so that a later one cannot move its items.
    official = {split for row, split in zip(rows, given, strict=True) if row.batch <= 1 or kind == "date"}
    test, valid = "test" not in official, "valid" not in official
    assigned = []
    for row, split, group, key in zip(rows, given, groups, keys, strict=True):
        if group is None and not split and test:
            row.problem = "a copy of items in different splits"
        held_out = split in ("valid", "test")
        assigned.append(split if held_out else splits.split_of(group or key, seed, test=test, valid=valid))
    return assigned, "generated" if test else kind, cuts


def _require_trainable(items: pl.DataFrame, target: str) -> None:
    counts = Counter(items.select(target, "split").iter_rows())
    classes = Counter(items[target])
    if len(classes) < 2:
        raise UserError(f"Every usable row has the label {items[target][0]!r}. A detector needs two classes.")
    for name, size in sorted(classes.items()):
        if counts[name, "train"] < LEAST_IN_TRAIN:
            raise UserError(
                f"The class {name[:40]!r} is too small to split: {counts[name, 'train']} of its {size} rows fall in "
                f"train, which needs {LEAST_IN_TRAIN}. Add rows to it, correct its label, or blank it."
            )
    for split in splits.SPLITS:
        if sum(counts[name, split] > 0 for name in classes) < 2:
            raise UserError(
                f"The classes are too small to split: fewer than two fall in {split}. There are {len(items):,} "
                f"rows in {items['group'].n_unique():,} groups of copies. Add rows."
            )
