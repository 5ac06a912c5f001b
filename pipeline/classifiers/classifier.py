"""What the seven classifiers share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from pipeline.classifiers.groups import without_repeats
from pipeline.fitted import Fitted
from pipeline.matrices import Matrix, Stacked

# The log-probability of a class that training did not hold, and the least of any other.
IMPOSSIBLE = -30.0
RECIPES = ("sized", "authors")


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Fitted):
    """A subclass writes `scores`, and `learn` or, if it holds rows out to choose a setting, `learn_in_groups`.

    It keeps what it learns as arrays and predicts from them, so a saved detector needs no pickle.

    Args:
        recipe: `sized` fits the settings to the data, and `authors` uses those of the autoencoder paper.
        seed: Fixes whatever is drawn at random, such as folds, samples and starting weights.
    """

    recipe: str = "sized"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise ValueError(f"There is no recipe {self.recipe!r}. Use {' or '.join(map(repr, RECIPES))}.")

    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        """`labels` number the classes from 0, with none absent."""
        raise NotImplementedError

    def learn_in_groups(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> None:
        """`groups` numbers each row's story, which must be held out whole or not at all."""
        self.learn(features, labels)

    def scores(self, features: Stacked) -> np.ndarray:
        """Log-probabilities up to a constant in each row. For two classes, the log-odds alone will do."""
        raise NotImplementedError

    def tuned(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> Self:
        """With what `fit` would choose by trial fixed as a setting."""
        return self

    @property
    def sized(self) -> bool:
        return self.recipe == "sized"

    def fit(self, features: Stacked | Matrix, labels: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """`groups` numbers each row's story. Without it, each row is a story of its own."""
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) > 1:
            groups = np.arange(len(numbers)) if groups is None else groups
            self.learn_in_groups(*without_repeats(Stacked.of(features), numbers, groups))
        return self

    def predict_log_proba(self, features: Stacked | Matrix) -> np.ndarray:
        features = Stacked.of(features)
        if len(self.classes_) == 1:
            return np.zeros((len(features), 1))
        scores = np.concatenate([self.scores(chunk) for chunk in features.chunks()]).astype(np.float64)
        if not np.isfinite(scores).all():
            raise FloatingPointError(f"{type(self).__name__} gave scores that are not numbers")
        return log_softmax(with_zero_column(scores), axis=1)

    def predict_proba(self, features: Stacked | Matrix) -> np.ndarray:
        return np.exp(self.predict_log_proba(features))

    def predict(self, features: Stacked | Matrix) -> np.ndarray:
        return self.classes_[self.predict_log_proba(features).argmax(axis=1)]

    def log_probabilities(self, features: Stacked, classes: int) -> np.ndarray:
        """With a column for each of the classes numbered 0 to `classes` - 1, seen in training or not."""
        full = np.full((len(features), classes), IMPOSSIBLE)
        full[:, self.classes_] = np.maximum(self.predict_log_proba(features), IMPOSSIBLE)
        return full


def with_zero_column(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def log_of_shares(shares: np.ndarray) -> np.ndarray:
    """A class that gets no vote is unlikely, not impossible."""
    return np.log(shares + 0.01)
