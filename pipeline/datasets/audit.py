"""What became of every input row, and what in the data could flatter a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.datasets.column_shortcuts import telling_columns
from pipeline.datasets.links import ImageFacts, Links
from pipeline.datasets.rows import Row
from pipeline.datasets.shortcuts import LOOKED_FOR, find_shortcuts

EMPTY = "no text and no image"
EXAMPLES = 20
QUOTING = {"where", "conflicting_examples", "token", "summary"}


def audit(
    rows: list[Row], items: pl.DataFrame, links: Links, images: ImageFacts, viral: list[bool], columns: list[str]
) -> dict[str, Any]:
    """`items` has a column for each kind of link, and `story`. `viral` is for each much-used image.

    `columns` names the metadata that the detector may read.
    """
    kept = [row for row in rows if not row.problem]
    targets = list(kept[0].labels)
    left_out = defaultdict(list)
    for row in rows:
        if row.problem:
            left_out[row.problem].append(row.origin)
    named = [path for row in kept for path in row.images.values()]
    labelled = [row for row in rows if row.problem in (None, EMPTY)]
    signs = pl.DataFrame(
        {
            "text": [row.text for row in labelled],
            "has_image": [bool(images.digests_of(row)) for row in labelled],
        }
        | {target: [row.labels[target] for row in labelled] for target in targets}
    )
    much_used = [{"items": len(users)} for users in links.much_used]
    return {
        "rows": len(rows),
        "kept": len(items),
        "left_out": {why: {"rows": len(where), "where": where} for why, where in left_out.items()},
        "images": {
            "items_with": int((items["images"].list.len() > 0).sum()),
            "items_without": int((items["images"].list.len() == 0).sum()),
            "not_found": named.count(None),
            "unreadable": dict(Counter(images.problems[path] for path in named if path in images.problems)),
        },
        "copies": {kind: _copies(items, kind) for kind in links.kinds},
        "stories": _copies(items, "story"),
        "placeholders": [image for image, is_viral in zip(much_used, viral, strict=True) if not is_viral],
        "viral_images": [image for image, is_viral in zip(much_used, viral, strict=True) if is_viral],
        "leaked_test_items": int(items["leaked"].sum()),
        "retold_test_items": int(items["retold"].sum()),
        "shortcuts": [*find_shortcuts(signs, targets), *telling_columns(items, columns, targets)],
    }


def _copies(items: pl.DataFrame, kind: str) -> dict[str, Any]:
    sets = items.group_by(kind).agg(
        ids=pl.col("id").sort(), splits=pl.col("split").n_unique(), labels=pl.col("label").n_unique()
    )
    sets = sets.filter(pl.col("ids").list.len() > 1).sort(pl.col("ids").list.first())
    conflicting = sets.filter(pl.col("labels") > 1)
    return {
        "sets": len(sets),
        "items": int(sets["ids"].list.len().sum()),
        "largest": max(sets["ids"].list.len(), default=0),
        "sets_across_splits": len(sets.filter(pl.col("splits") > 1)),
        "sets_with_conflicting_labels": len(conflicting),
        "conflicting_examples": conflicting["ids"].list.head(EXAMPLES).head(EXAMPLES).to_list(),
    }


def tracked(report: dict[str, Any]) -> dict[str, Any]:
    """The audit as git may hold it: without the ids, file names and words that it quotes."""

    def without_quotes(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_quotes(item) for key, item in value.items() if key not in QUOTING}
        return [without_quotes(item) for item in value] if isinstance(value, list) else value

    return without_quotes(report)


def findings(report: dict[str, Any]) -> list[str]:
    """The audit in sentences, for the console and the report."""
    lines = [f"Kept {report['kept']:,} of {report['rows']:,} rows."]
    for why, rows in report["left_out"].items():
        lines.append(f"Left out {rows['rows']:,}: {why} (first at {rows['where'][0]}).")
    if rounded := report["rounded_ids"]:
        lines.append(
            f"Warning: {rounded:,} ids were rounded by a spreadsheet, as in 1.2653E+18, so different posts may share "
            "one. Such a row is known by its text too. Export the ids as text to keep them whole."
        )
    lines += [*_about_images(report), *_about_copies(report)]
    shortcuts = [f"Shortcut: {shortcut['summary']}" for shortcut in report["shortcuts"]]
    return [*lines, *shortcuts, LOOKED_FOR]


def _about_images(report: dict[str, Any]) -> Iterator[str]:
    images = report["images"]
    if images["items_with"] or images["not_found"]:
        yield f"Items with an image: {images['items_with']:,}. Without: {images['items_without']:,}."
    if images["not_found"]:
        yield f"Image names that match no file, or several: {images['not_found']:,}."
    yield from (f"Images passed over as {why}: {count:,}." for why, count in images["unreadable"].items())
    for kind, title in (
        ("placeholders", "Placeholder images, which say nothing about the label"),
        ("viral_images", "Viral images, each of which ties its posts into one story"),
    ):
        if found := report[kind]:
            yield f"{title}: {len(found):,}, in {sum(image['items'] for image in found):,} items."


def _about_copies(report: dict[str, Any]) -> Iterator[str]:
    for medium in ("text", "image"):
        exact, near = report["copies"][f"exact_{medium}"], report["copies"][f"near_{medium}"]
        if near["sets"]:
            yield (
                f"{near['items']:,} items have the same {medium} as another, or nearly: {exact['items']:,} exactly. "
                f"Sets of copies with conflicting labels: {near['sets_with_conflicting_labels']:,}."
            )
    if (stories := report["stories"])["sets"]:
        yield (
            f"Items that are alike enough to count as one story with another: {stories['items']:,}. Such stories: "
            f"{stories['sets']:,}, the largest with {stories['largest']:,} items. A story may be one claim retold, or "
            "only a shared topic: it is drawn wide on purpose, so this is no count of repeated claims."
        )
    if retold := report["retold_test_items"]:
        yield (
            f"Test items that share a story or a group with train or valid: {retold:,}. With a copy there: "
            f"{report['leaked_test_items']:,}. Scores are also given without them."
        )
