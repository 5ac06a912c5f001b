"""What MViR has to beat: logistic regression on the last layers of its own backbones, frozen and pooled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.classifiers.table import make_classifier
from pipeline.matrices import Stacked
from pipeline.store.fingerprint import Shared
from pipeline.store.units import Unit
from pipeline.studies.fitting import fit_fold
from pipeline.studies.folds import Folds
from pipeline.studies.mvir_inputs import frozen_inputs
from pipeline.studies.results import Outcome
from pipeline.studies.study import Study
from pipeline.views.scaling import Scaler

FOLDS = 5


def predictions(study: Study, log_probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """From log-probabilities for the valid rows and then the test rows."""
    parts = np.split(log_probabilities.argmax(axis=1), [len(study.dataset.rows["valid"])])
    return dict(zip(("valid", "test"), parts, strict=True))


def held_out(study: Study) -> np.ndarray:
    return np.concatenate([study.dataset.rows["valid"], study.dataset.rows["test"]])


@dataclass
class Probe:
    study: Study

    @cached_property
    def features(self) -> Shared[Stacked]:
        pooled = [rows.means() for rows in frozen_inputs(self.study)]
        train = self.study.dataset.rows["train"]
        return Shared(Stacked([Scaler().fit(means[train]).transform(means) for means in pooled]))

    def _unit(self, target: str, seed: int) -> Unit:
        dataset = self.study.dataset
        inputs = {"learner": make_classifier("logistic", seed=seed), "features": self.features}
        rows = {"rows": dataset.rows["train"], "labels": dataset.labels(target, "train"), "held": held_out(self.study)}
        return Unit(
            fit_fold, inputs | rows | {"groups": dataset.groups("train"), "classes": len(dataset.targets[target])}
        )

    def outcome(self, target: str, seed: int) -> Outcome:
        (fit,) = self.study.executor.run([self._unit(target, seed)], "Probe", single_threaded=True)
        return Outcome(target, seed, "probe", predicted=predictions(self.study, fit["held"]))

    def prior(self, target: str, seed: int) -> np.ndarray:
        """Its log-probabilities for every item. Those of a training item come from a fit that left it out."""
        dataset = self.study.dataset
        folds = Folds.of(dataset, target, dataset.rows["train"], FOLDS, seed)
        units = [*folds.units(make_classifier("logistic", seed=seed), self.features), self._unit(target, seed)]
        results = self.study.executor.run(units, "Probe", single_threaded=True)
        log_probabilities = np.empty((len(dataset.items), folds.classes))
        log_probabilities[folds.rows] = folds.gather(results)
        log_probabilities[held_out(self.study)] = next(results)["held"]
        return log_probabilities
