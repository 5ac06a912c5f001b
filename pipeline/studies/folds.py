"""Predictions for rows that the model did not learn from, with copies kept together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import draw
from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.fitting import fit_final, fit_fold, tune


@dataclass
class Folds:
    """Positions are rows of the item table."""

    rows: np.ndarray
    labels: np.ndarray  # of `rows`
    numbers: np.ndarray  # each row's fold
    classes: int

    @classmethod
    def of(
        cls, dataset: Dataset, target: str, rows: np.ndarray, count: int, seed: int, stories: np.ndarray | None = None
    ) -> Self:
        """`stories` numbers sets of whole groups, to be kept together as well."""
        groups = dataset.items["group"].gather(rows)
        if stories is not None:
            groups = groups.to_frame().select(pl.col("group").min().over(pl.Series(stories))).to_series()
        ranks = np.unique([draw(seed, "fold", group) for group in groups], return_inverse=True)[1]
        return cls(rows, dataset.labels(target)[rows], ranks % count, len(dataset.targets[target]))

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        for held in (self.numbers == number for number in np.unique(self.numbers)):
            yield {"rows": self.rows[~held], "labels": self.labels[~held], "held": self.rows[held]}

    def units(self, classifier: Any, features: Shared[Stacked]) -> list[Unit]:
        common = {"classifier": classifier, "features": features, "classes": self.classes}
        return [Unit(fit_fold, common | fold) for fold in self]

    def _whole(self, classifier: Any, features: Shared[Stacked]) -> dict[str, Any]:
        return {"classifier": classifier, "features": features, "rows": self.rows, "labels": self.labels}

    def tuning_unit(self, classifier: Any, features: Shared[Stacked]) -> Unit:
        return Unit(tune, self._whole(classifier, features) | {"folds": self.numbers})

    def final_unit(self, classifier: Any, features: Shared[Stacked]) -> Unit:
        return Unit(fit_final, self._whole(classifier, features))

    def gather(self, results: Iterator[np.ndarray]) -> np.ndarray:
        """Takes one result for each fold, and puts them in the order of `rows`."""
        logs = np.empty((len(self.rows), self.classes))
        for number in np.unique(self.numbers):
            logs[self.numbers == number] = next(results)
        return logs
