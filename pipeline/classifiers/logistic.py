"""Logistic regression, with its penalty chosen inside the training rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier

from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.linear import LinearProblem, log_loss, one_hot
from pipeline.matrices import Stacked

# For features of total variance 1.
STRENGTHS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000)
FOLDS = 5
# Folds are held out until they hold this many rows.
ENOUGH_HELD_OUT = 1500


@dataclass(kw_only=True, eq=False, repr=False)
class Logistic(Classifier):
    strength: float | None = None  # to skip the choosing

    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        if not self.sized:
            self._learn_l1(features, labels)
            return
        targets, scale = one_hot(labels, len(self.classes_)), np.sqrt(features.total_variance())
        problem = LinearProblem(features, targets, log_loss, scale)
        if self.strength:
            self.strength_ = self.strength
        else:
            folds = np.random.default_rng(self.seed).permutation(len(features)) % FOLDS
            self.strength_, problem.point = _choose(features, targets, scale, folds)
        self.weights_, self.bias_ = problem.solve(self.strength_)

    def tuned(self, features: Stacked, labels: np.ndarray, folds: np.ndarray) -> Self:
        if not self.sized or len(np.unique(folds)) < 2:
            return self
        targets, scale = one_hot(labels, max(labels.max() + 1, 2)), np.sqrt(features.total_variance())
        return replace(self, strength=_choose(features, targets, scale, folds)[0])

    def _learn_l1(self, features: Stacked, labels: np.ndarray) -> None:
        folds = int(np.clip(np.bincount(labels).min(), 2, FOLDS))
        model = LogisticRegressionCV(
            l1_ratios=[1], solver="liblinear", cv=folds, scoring="accuracy", random_state=self.seed
        )
        with warnings.catch_warnings(action="ignore"):
            parts = OneVsRestClassifier(model).fit(features.merged(), labels).estimators_
        self.weights_ = np.concatenate([part.coef_ for part in parts]).T.astype(np.float32)
        self.bias_ = np.concatenate([part.intercept_ for part in parts]).astype(np.float32)

    def scores(self, features: Stacked) -> np.ndarray:
        return features @ self.weights_ + self.bias_


def _choose(features: Stacked, targets: np.ndarray, scale: float, folds: np.ndarray) -> tuple[float, np.ndarray]:
    """Weakens the penalty until the held-out loss stops falling."""
    numbers, sizes = np.unique(folds, return_counts=True)
    used = numbers[np.cumsum(sizes) - sizes < ENOUGH_HELD_OUT]
    trials = [
        (LinearProblem(features[~held], targets[~held], log_loss, scale), features[held], targets[held])
        for held in (folds == fold for fold in used)
    ]
    least, best = np.inf, (STRENGTHS[0], trials[0][0].point)
    for strength in STRENGTHS:
        loss = 0.0
        for problem, held_features, held_targets in trials:
            weights, bias = problem.solve(strength, tolerance=1e-4)
            loss += log_loss(held_features @ weights + bias, held_targets)[0]
        if loss >= least:
            break
        least, best = loss, (strength, trials[0][0].point)
    return best
