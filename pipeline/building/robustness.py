"""How many of a detector's predictions each harmless rewrite flips, on a sample of the test split."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pipeline.building.findings import Findings, table_of
from pipeline.building.rewrites import REWRITES, STYLE_REWRITES
from pipeline.detector.model import Detector
from pipeline.items.dataset import Dataset
from pipeline.statistics.rates import Rate
from pipeline.statistics.scores import with_intervals

COLUMNS = ["rewrite", "items", "changed", "flipped", *with_intervals("flip_rate"), "accuracy", "rewritten_accuracy"]
LEAST_SAMPLED, MOST_SAMPLED = 50, 500
# Between those bounds, this many texts are rewritten for each item of the dataset, and fewer if a backbone reads them.
BUDGET, BACKBONE_BUDGET = 0.5, 0.1
# A flip rate from which the detector is said to lean on what the rewrite changes.
NOTABLE = 0.05


def sampled_rows(dataset: Dataset, detector: Detector, seed: int) -> np.ndarray:
    """A dataset's targets draw the same order, so they share the backbones' work."""
    affordable = int((BACKBONE_BUDGET if detector.backbones else BUDGET) * len(dataset.items) / len(REWRITES))
    with_text = [row for row in dataset.rows["test"] if dataset.contents.texts[row]]
    return np.random.default_rng(seed).permutation(with_text)[: np.clip(affordable, LEAST_SAMPLED, MOST_SAMPLED)]


def robustness(dataset: Dataset, target: str, detector: Detector, seed: int) -> Findings:
    """The detector must not have learned from the test split."""
    sample = sampled_rows(dataset, detector, seed)
    if not len(sample):
        return Findings(table_of([], COLUMNS), ["No test item has a text to rewrite."])
    items, truth = dataset.contents.take(sample), dataset.labels(target)[sample]
    groups = dataset.group_numbers(sample)
    # An item's text and each different rewrite of it are scored once, all in one pass of the backbones.
    originals = list(enumerate(items.texts))
    rewritten = {name: [(item, rewrite(text)) for item, text in originals] for name, rewrite in REWRITES.items()}
    versions = list(dict.fromkeys(chain(originals, *rewritten.values())))
    scored = replace(items.take(item for item, _ in versions), texts=[text for _, text in versions])
    decisions = dict(zip(versions, detector.decide(detector.assess(scored).probabilities), strict=True))
    before, rows = np.array([decisions[version] for version in originals]), []
    for name, of_rewrite in rewritten.items():
        after, changed = np.array([decisions[version] for version in of_rewrite]), set(of_rewrite) - set(originals)
        flips = Rate.of(after != before, groups)
        rows.append(
            {"rewrite": name, "items": len(sample), "changed": len(changed), "flipped": flips.events}
            | flips.columns("flip_rate")
            | {"accuracy": float(np.mean(before == truth)), "rewritten_accuracy": float(np.mean(after == truth))}
        )
    return Findings(table_of(rows, COLUMNS), _sentences(rows))


def _sentences(rows: list[dict[str, Any]]) -> list[str]:
    worst = max(rows, key=lambda row: row["flip_rate"])
    sample = f"of {worst['items']:,} sampled test predictions"
    if not worst["flipped"]:
        return [f"No harmless rewrite flips any {sample}."]
    lines = [
        f"The harmless rewrite that matters most ({worst['rewrite']}) flips {worst['flip_rate']:.1%} {sample}, "
        f"and takes their accuracy from {worst['accuracy']:.3f} to {worst['rewritten_accuracy']:.3f}."
    ]
    if any(row["flip_rate_low"] >= NOTABLE for row in rows if row["rewrite"] in STYLE_REWRITES):
        lines.append("Set detector.ignore_style to train a detector that is blind to case and punctuation.")
    return lines
