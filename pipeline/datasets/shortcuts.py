"""Trivial rules that nearly give the label. A model that finds one has learned the dataset, not the task."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binom

from pipeline.datasets.copies import words

# The balanced accuracy at which a rule is an alarm, and the fewest items that can raise one.
STRENGTH, LEAST_ITEMS = 0.9, 20
PURITY, CHANCE = 0.95, 1e-6
LOOKED_FOR = (
    "The audit looked for one word, a length, a missing text or image, or a habit of style (case, punctuation, "
    "digits, links) that nearly gives the label."
)


def find_shortcuts(rows: pl.DataFrame, targets: list[str]) -> list[dict[str, Any]]:
    """`rows` holds text, has_image and the targets, for every labelled row, empty ones included."""
    found = []
    for target in targets:
        labelled = rows.select("text", "has_image", label=target)
        sizes = {label: size for label, size in labelled["label"].value_counts().sort("label").iter_rows()}  # noqa: C416
        judged = {label: size for label, size in sizes.items() if LEAST_ITEMS <= size <= len(rows) - LEAST_ITEMS}
        rules = [*_tokens(labelled, judged), *_lengths(labelled, judged), *_missing(labelled, sizes)]
        found += [{"target": target} | rule for rule in rules]
    return found


def _tokens(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[dict[str, Any]]:
    parts = [
        part.with_columns(token=words(part["text"]).list.unique())
        .select("label", "token")
        .explode("token")
        .group_by("label", "token")
        .len()
        for part in rows.iter_slices(5000)
    ]
    counts = pl.concat(parts).drop_nulls().group_by("label", "token").agg(inside=pl.col("len").sum())
    counts = counts.with_columns(outside=pl.col("inside").sum().over("token") - pl.col("inside"))
    for label, size in sizes.items():
        rest = len(rows) - size
        strength = (pl.col("inside") / size + 1 - pl.col("outside") / rest) / 2
        strong = counts.filter(label=label).with_columns(strength=strength).filter(strength >= STRENGTH)
        for rule in strong.sort("strength", "token", descending=[True, False]).head(3).iter_rows(named=True):
            yield {
                "kind": "token",
                "label": label,
                "token": rule["token"],
                "strength": round(rule["strength"], 3),
                "summary": f"The word {rule['token']!r} is in {rule['inside']:,} of {size:,} {label} items "
                f"and in {rule['outside']:,} of the other {rest:,}.",
            }


def _lengths(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[dict[str, Any]]:
    lengths = rows["text"].str.len_chars().to_numpy()
    cuts = np.unique(lengths)
    for label in sizes:
        inside = (rows["label"] == label).to_numpy()
        own, others = (
            np.searchsorted(np.sort(lengths[side]), cuts, "right") / side.sum() for side in (inside, ~inside)
        )
        # With two classes, one being short is the same finding as the other being long.
        gaps = own - others if rows["label"].n_unique() == 2 else np.abs(own - others)
        best = gaps.argmax()
        if (strength := float(1 + gaps[best]) / 2) >= STRENGTH:
            yield {
                "kind": "length",
                "label": label,
                "strength": round(strength, 3),
                "summary": f"{own[best]:.0%} of {label} items have at most {cuts[best]:,} characters, "
                f"against {others[best]:.0%} of the others.",
            }


def _missing(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[dict[str, Any]]:
    conditions = {"no text": pl.col("text") == "", "no image": ~pl.col("has_image")}
    for condition, holds in conditions.items():
        labels = rows.filter(holds)["label"]
        for label, size in sizes.items():
            count = int((labels == label).sum())
            unlikely = binom.sf(count - 1, len(labels), size / len(rows)) < CHANCE
            if count >= max(LEAST_ITEMS, PURITY * len(labels)) and unlikely:
                yield {
                    "kind": "missing",
                    "label": label,
                    "strength": round(count / len(labels), 3),
                    "summary": f"{count:,} of the {len(labels):,} rows with {condition} are {label}.",
                }
