"""Logistic regression, with its penalty chosen on held-out groups of the training rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier

from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.groups import grouped_folds, without_repeats
from pipeline.classifiers.linear import LinearProblem, log_loss, one_hot
from pipeline.matrices import Stacked

# One over scikit-learn's alpha, for features of total variance 1.
INVERSE_PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000)
# For training rows that are all one group, which leaves nothing to hold out.
DEFAULT_INVERSE_PENALTY = 1
FOLDS = 5
# Folds are held out until they hold this many rows.
ENOUGH_HELD_OUT = 1500


@dataclass(kw_only=True, eq=False, repr=False)
class Logistic(Classifier):
    """L2-penalised, or L1-penalised in the authors' recipe.

    Args:
        strength: The inverse of the L2 penalty. If None, it is chosen by cross-validation.
    """

    strength: float | None = None

    def learn_in_groups(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> None:
        if not self.sized:
            self._learn_l1(features, labels, groups)
            return
        problem = _problem(features, labels)
        self.strength_ = self.strength or _cross_validate(problem, grouped_folds(labels, groups, FOLDS, self.seed))
        self.weights_, self.bias_ = problem.solve(self.strength_)

    def tuned(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> Self:
        if not self.sized:
            return self
        features, labels, groups = without_repeats(features, labels, groups)
        folds = grouped_folds(labels, groups, FOLDS, self.seed)
        return replace(self, strength=_cross_validate(_problem(features, labels), folds))

    def _learn_l1(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> None:
        folds = grouped_folds(labels, groups, FOLDS, self.seed)
        # liblinear cannot learn a class that is wholly held out.
        splits = [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in np.unique(folds)
            if len(np.unique(labels[folds != fold])) == len(self.classes_)
        ]
        solver = {"solver": "liblinear", "random_state": self.seed}
        if splits:
            model = LogisticRegressionCV(l1_ratios=[1], cv=splits, scoring="accuracy", **solver)
        else:
            model = LogisticRegression(l1_ratio=1, alpha=1 / DEFAULT_INVERSE_PENALTY, **solver)
        with warnings.catch_warnings(action="ignore"):
            parts = OneVsRestClassifier(model).fit(features.merged(), labels).estimators_
        self.weights_ = np.concatenate([part.coef_ for part in parts]).T.astype(np.float32)
        self.bias_ = np.concatenate([part.intercept_ for part in parts]).astype(np.float32)

    def scores(self, features: Stacked) -> np.ndarray:
        return features @ self.weights_ + self.bias_


def _problem(features: Stacked, labels: np.ndarray) -> LinearProblem:
    targets = one_hot(labels, max(labels.max() + 1, 2))
    return LinearProblem(features, targets, log_loss, np.sqrt(features.total_variance()))


def _cross_validate(problem: LinearProblem, folds: np.ndarray) -> float:
    """Weakens the penalty until the held-out loss stops falling. Leaves `problem` with a warm start there."""
    numbers, sizes = np.unique(folds, return_counts=True)
    if len(numbers) < 2:
        return DEFAULT_INVERSE_PENALTY
    features, targets, used = problem.features, problem.targets, numbers[np.cumsum(sizes) - sizes < ENOUGH_HELD_OUT]
    trials = [
        (LinearProblem(features[~held], targets[~held], log_loss, float(problem.scale)), features[held], targets[held])
        for held in (folds == fold for fold in used)
    ]
    least, best = np.inf, INVERSE_PENALTIES[0]
    for inverse_penalty in INVERSE_PENALTIES:
        loss = 0.0
        for trial, held_features, held_targets in trials:
            weights, bias = trial.solve(inverse_penalty, tolerance=1e-4)
            loss += log_loss(held_features @ weights + bias, held_targets)[0]
        if loss >= least:
            break
        least, best, problem.parameters = loss, inverse_penalty, trials[0][0].parameters
    return best
