"""Predictions for rows that the model did not learn from, with stories kept together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pipeline.classifiers.groups import grouped_folds
from pipeline.fitted import Learner, State
from pipeline.items.dataset import Dataset
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.fitting import fit_final, fit_fold, tune

EVERY_ROW = slice(None)


@dataclass
class Folds:
    """Positions are rows of the item table."""

    rows: np.ndarray
    labels: np.ndarray  # of `rows`
    groups: np.ndarray  # of `rows`
    numbers: np.ndarray  # each row's fold
    classes: int
    seed: int = 0

    @classmethod
    def of(cls, dataset: Dataset, target: str, rows: np.ndarray, count: int, seed: int) -> Self:
        labels, groups = dataset.labels(target)[rows], dataset.group_numbers(rows)
        return cls(rows, labels, groups, grouped_folds(labels, groups, count, seed), len(dataset.targets[target]), seed)

    def redrawn(self, count: int) -> Self:
        """The same rows in another number of folds."""
        return replace(self, numbers=grouped_folds(self.labels, self.groups, count, self.seed))

    def held_out(self) -> list[np.ndarray]:
        """For each fold, a mask over `rows`."""
        return [self.numbers == number for number in np.unique(self.numbers)]

    def _training(self, learner: Learner, features: Shared, kept: np.ndarray | slice) -> dict[str, Any]:
        data = {"rows": self.rows[kept], "labels": self.labels[kept], "groups": self.groups[kept]}
        return {"learner": learner, "features": features} | data

    def units(self, learner: Learner, features: Shared, keep: bool = False) -> list[Unit]:
        """Each gives its fold's log-probabilities, and with `keep` its fitted learner too."""
        common = {"classes": self.classes, "keep": keep}
        return [
            Unit(fit_fold, self._training(learner, features, ~held) | {"held": self.rows[held]} | common)
            for held in self.held_out()
        ]

    def tuning_unit(self, learner: Learner, features: Shared) -> Unit:
        return Unit(tune, self._training(learner, features, EVERY_ROW))

    def final_unit(self, learner: Learner, features: Shared) -> Unit:
        return Unit(fit_final, self._training(learner, features, EVERY_ROW))

    def gather(self, results: Iterator[State]) -> np.ndarray:
        """Takes one result for each fold, and puts them in the order of `rows`."""
        logs = np.empty((len(self.rows), self.classes))
        for held in self.held_out():
            logs[held] = next(results)["held"]
        return logs
