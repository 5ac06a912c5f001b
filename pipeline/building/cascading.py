"""Sets a cascade's band out of fold: as narrow as it can be while the decisions and the ranking lose next to nothing.

A loss that is counted on the labels rests on a handful of items, and the narrowest band that passed would be a lucky
one. So it is also worked out as an expectation, taking the whole detector's calibrated probabilities for the truth.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.detector.cascade import Cascade
from pipeline.detector.decision import Rule
from pipeline.detector.stack import Stack
from pipeline.statistics.scores import metric, tallies

# The most that may be lost. The expected loss of macro-F1 is held lower, as a test split scatters around it.
COUNTED_F1, EXPECTED_F1, EXPECTED_AVERAGE_PRECISION = 0.003, 0.001, 0.005
# The band changes by this share of the items at a time. One that holds more than the second share is not worth having.
STEP, WIDEST = 0.005, 0.9
MOST_ITEMS = 50_000


@dataclass
class Answers:
    """Out of fold, for the items of one route."""

    cheap: np.ndarray  # (items, classes): the cheap members' probabilities
    whole: np.ndarray  # those with the costly members
    is_unread: np.ndarray  # whether the cheap members know no word of it, and so must hand it on
    labels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Answers:
        return Answers(**{name: values[rows] for name, values in vars(self).items()})

    def scores(self, rule: Rule, is_asked: np.ndarray) -> np.ndarray:
        """Counted macro-F1, expected macro-F1 and expected average precision."""
        probabilities, classes = np.where(is_asked[:, None], self.whole, self.cheap), self.whole.shape[1]
        called = rule.decide(probabilities)
        counted = tallies(self.labels, called, classes)
        right = np.bincount(called, self.whole[np.arange(len(called)), called], classes)
        expected = np.stack([right, counted[1], self.whole.sum(axis=0)])
        ranking = 0 if rule.fake is None else _average_precision(probabilities[:, rule.fake], self.whole[:, rule.fake])
        return np.array([metric("macro_f1", counted), metric("macro_f1", expected), ranking])


def _average_precision(scores: np.ndarray, chances: np.ndarray) -> float:
    """As expected, where each item is fake with its chance."""
    ranked = chances[np.argsort(-scores, kind="stable")]
    precisions = (np.cumsum(ranked) - ranked + 1) / np.arange(1, len(ranked) + 1)
    return float(ranked @ precisions / ranked.sum())


def _widths_to_try(margins: np.ndarray, step: int) -> list[float]:
    """From none of the items to all of them."""
    largest_inside = np.sort(margins)[::-step]
    return [0.0, *np.nextafter(np.unique(largest_inside), np.inf)]


def fit_cascade(cheap: Stack, rule: Rule, answers: Answers) -> Cascade | None:
    """The band has a side for the items called fake, whose order matters most, and one for the rest. The search walks
    along the edge of what is allowed: it narrows the second side while it may, and otherwise widens the first."""
    answers = answers[np.random.default_rng(0).permutation(len(answers.labels))[:MOST_ITEMS]]
    called, margins = rule.decide(answers.cheap), rule.margins(answers.cheap)
    is_fake, step = np.arange(answers.cheap.shape[1]) == rule.fake, int(STEP * len(called)) + 1
    fake_widths, other_widths = (_widths_to_try(margins[side[called]], step) for side in (is_fake, ~is_fake))
    limits = [COUNTED_F1, EXPECTED_F1, EXPECTED_AVERAGE_PRECISION]
    least_scores = answers.scores(rule, np.ones(len(called), dtype=bool)) - limits
    allowed = []
    while fake_widths and other_widths:
        widths = np.where(is_fake, fake_widths[0], other_widths[-1])
        is_asked = answers.is_unread | (margins < widths[called])
        if (answers.scores(rule, is_asked) >= least_scores).all():
            allowed.append(Cascade(cheap, rule, widths, float(is_asked.mean())))
            other_widths.pop()
        else:
            fake_widths.pop(0)
    narrowest = min(allowed, key=lambda cascade: cascade.share)
    return narrowest if narrowest.share <= WIDEST else None
