"""Scores and paired tests on the test split or a part of it, and the sentences that report them.

The report, the closing line and the model card all speak through these, so they cannot disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.items.dataset import Dataset
from pipeline.statistics.scores import METRICS, metric, tallies
from pipeline.statistics.significance import holm, interval, paired_test

LEVEL = 0.05
SCORE_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
NEW_STORIES = "new_stories"
# The parts of the test split that are scored apart, each with the item table's column for what it leaves out.
PARTS = {NEW_STORIES: "retold", "without_leaks": "leaked"}
# A part's score is shown beside the whole's if they are this far apart.
MUCH = 0.02
# What holds for every detector.
LIMITS = (
    "It checks no facts: a true story written like the fakes is flagged, and a false one written plainly is missed.",
    "The scores hold for items like those that it was tested on. On other sources, topics, dates or languages they can "
    "fall to chance. Run veriview predict on a labelled sample to measure that.",
    "Probabilities assume the training data's share of each class.",
    "Its vocabularies hold words of the training texts, and some classifiers hold training items' features.",
)

Scores = dict[str, float]


@dataclass
class Claim:
    lead: float
    p: float  # adjusted for the claims that were tested with it

    @property
    def is_real(self) -> bool:
        return self.p < LEVEL

    @property
    def p_value(self) -> str:
        # Rounding must not put a real difference at the level, from which it could be chance.
        if self.is_real and round(self.p, 2) >= LEVEL:
            return f"p < {LEVEL}"
        return "p < 0.01" if self.p < 0.01 else f"p = {self.p:.2f}"

    def sentence(self, rival: str, rival_score: float) -> str:
        """A method is said to beat another only where the paired test agrees."""
        scored, points = f"{rival} ({rival_score:.3f})", f"{100 * abs(self.lead):.1f} points"
        if self.is_real:
            return f"It {'beats' if self.lead > 0 else 'loses to'} {scored} by {points} ({self.p_value})."
        if abs(self.lead) < 0.0005:
            return f"It is level with {rival}."
        side = "above" if self.lead > 0 else "below"
        return f"It is {points} {side} {scored}, which could be chance ({self.p_value})."


@dataclass
class ScoredItems:
    """Some or all of the test items. Predictions are always given for all of them, as (seeds, items)."""

    kept: np.ndarray  # a mask over the test split
    truth: np.ndarray
    groups: np.ndarray
    classes: int

    @classmethod
    def of(cls, dataset: Dataset, target: str, part: str | None = None) -> Self:
        """`part` is one of PARTS, or None for the whole split."""
        rows = dataset.rows["test"]
        kept = ~dataset.items[PARTS[part]].to_numpy()[rows] if part else np.ones(len(rows), dtype=bool)
        return cls(
            kept, dataset.labels(target, "test")[kept], dataset.groups("test")[kept], len(dataset.targets[target])
        )

    def __len__(self) -> int:
        return len(self.truth)

    def scores(self, predicted: np.ndarray) -> Scores:
        counts = np.stack([tallies(self.truth, one_seed, self.classes) for one_seed in predicted[:, self.kept]])
        return {name: float(metric(name, counts).mean()) for name in METRICS}

    def intervals(self, predicted: np.ndarray) -> dict[str, list[float]]:
        return {
            name: interval(name, self.truth, predicted[:, self.kept], self.groups, self.classes) for name in METRICS
        }

    def compare(self, name: str, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Claim]:
        """Each first prediction's lead over the second, in the metric `name`."""
        tests = [
            paired_test(name, self.truth, first[:, self.kept], second[:, self.kept], self.groups, self.classes)
            for first, second in pairs
        ]
        return [Claim(lead, p) for (lead, _), p in zip(tests, holm([p for _, p in tests]), strict=True)]


def differs_much(whole: Scores, part: Scores) -> bool:
    return any(abs(whole[name] - part[name]) >= MUCH for name in METRICS)


def detector_verdict(
    dataset: Dataset, target: str, detector: np.ndarray, baseline: np.ndarray, metrics: Sequence[str]
) -> list[str]:
    """The detector against the baseline that learned from the same rows: on all the test items, and then on the
    new stories if either scores much otherwise there."""

    def against_baseline(items: ScoredItems, subject: str) -> list[str]:
        ours, theirs = items.scores(detector), items.scores(baseline)
        return [
            f"{subject} scores {ours[name]:.3f} {SCORE_NAMES[name]}. "
            + items.compare(name, [(detector, baseline)])[0].sentence("TF-IDF on the same rows", theirs[name])
            for name in metrics
        ]

    whole, new = ScoredItems.of(dataset, target), ScoredItems.of(dataset, target, NEW_STORIES)
    lines = against_baseline(whole, "The detector")
    if not len(new):
        lines.append("Every test item retells a story from train or valid, so these scores say nothing of new stories.")
    elif any(differs_much(whole.scores(predicted), new.scores(predicted)) for predicted in (detector, baseline)):
        lines.append(f"Of the {len(whole):,} test items, {len(whole) - len(new):,} retell a story from train or valid.")
        lines += against_baseline(new, f"On the {len(new):,} whose story is new, the detector")
    return lines
