"""From probabilities to a class, and how near each item is to getting another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

# Probabilities are kept this far from 0 and 1, so that their log-odds are finite.
LEAST = 1e-12


@dataclass(frozen=True)
class Rule:
    """Fake from the threshold up, and otherwise the likeliest other class. With no threshold, the likeliest class."""

    fake: int | None = None  # the class's number
    threshold: float | None = None

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers."""
        if self.fake is None or self.threshold is None:
            return probabilities.argmax(axis=1)
        others = np.where(np.arange(probabilities.shape[1]) == self.fake, -1, probabilities)
        return np.where(probabilities[:, self.fake] >= self.threshold, self.fake, others.argmax(axis=1))

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """The least change in log-odds that would change each decision."""
        probabilities = np.clip(probabilities, LEAST, 1 - LEAST)
        if self.fake is None or self.threshold is None:
            return _lead(probabilities)
        above = logit(probabilities[:, self.fake]) - logit(np.clip(self.threshold, LEAST, 1 - LEAST))
        return np.where(above >= 0, above, np.minimum(-above, _lead(np.delete(probabilities, self.fake, axis=1))))


def _lead(probabilities: np.ndarray) -> np.ndarray:
    """Of the likeliest class over the next."""
    if probabilities.shape[1] < 2:
        return np.full(len(probabilities), np.inf)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.log(first / second)
