"""How a detector pools its members' answers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

LogProbabilities = dict[str, np.ndarray]  # by member: (items, classes)


@dataclass
class Stack:
    """softmax(bias + the sum over members of weight * log-probabilities), with no weight below zero."""

    weights: dict[str, float]
    bias: np.ndarray

    def log_probabilities(self, logs: LogProbabilities) -> np.ndarray:
        return log_softmax(sum(weight * logs[name] for name, weight in self.weights.items()) + self.bias, axis=1)
