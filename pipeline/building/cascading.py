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
# The band grows by this share of the items at a time. One that holds more than the second share is not worth having.
STEP, WIDEST = 0.005, 0.9
MOST_ITEMS = 50_000


@dataclass
class Answers:
    """Out of fold, for the items of one route."""

    cheap: np.ndarray  # (items, classes): the cheap members' probabilities
    whole: np.ndarray  # those with the costly members
    is_unread: np.ndarray  # whether the cheap members know no word of it, and so must hand it on
    labels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Answers":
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


def fit_cascade(cheap: Stack, rule: Rule, answers: Answers) -> Cascade | None:
    """The band has a side for the items called fake, whose order matters most, and one for the rest. Whichever helps
    more is widened, until the losses are small enough."""
    answers = answers[np.random.default_rng(0).permutation(len(answers.labels))[:MOST_ITEMS]]
    called, margins = rule.decide(answers.cheap), rule.margins(answers.cheap)
    classes, step = np.arange(answers.cheap.shape[1]), int(STEP * len(called)) + 1
    best = answers.scores(rule, np.ones(len(called), dtype=bool))

    def asked(widths: np.ndarray) -> np.ndarray:
        return answers.is_unread | (margins < widths[called])

    def excess(widths: np.ndarray) -> tuple[float, float]:
        """Over the expected losses' limits, which gives a smooth path to widen along, and over the counted one's."""
        losses = best - answers.scores(rule, asked(widths))
        counted, *expected = np.maximum(losses / [COUNTED_F1, EXPECTED_F1, EXPECTED_AVERAGE_PRECISION] - 1, 0)
        return sum(expected), counted

    def widened(widths: np.ndarray, side: np.ndarray) -> np.ndarray:
        outside = np.sort(margins[side[called] & ~asked(widths)])
        return np.where(side, np.nextafter(outside[:step][-1], np.inf), widths)

    widths = np.zeros(len(classes))
    while any(excess(widths)):
        sides = [side for side in (classes == rule.fake, classes != rule.fake) if side[called[~asked(widths)]].any()]
        # The last term keeps the two sides alike where the losses cannot tell them apart.
        widths = min((widened(widths, side) for side in sides), key=lambda trial: (*excess(trial), trial.max()))
    share = float(asked(widths).mean())
    return Cascade(cheap, rule, widths, share) if share <= WIDEST else None
