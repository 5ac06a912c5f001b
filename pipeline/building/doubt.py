"""How likely each label is to be wrong, given the item and every other label.

The detector's folds hold whole stories out, which is right for a score. But the best evidence against a label is
often that the item's copies and retellings have another. So two witnesses that see those are pooled with it.
"""

import numpy as np
from sklearn.base import clone

from pipeline.building.builder import Built
from pipeline.building.materials import FeatureStore
from pipeline.building.stacking import fit_stack
from pipeline.classifiers.classifier import IMPOSSIBLE
from pipeline.classifiers.groups import grouped_folds
from pipeline.detector.features import BASELINE
from pipeline.store.fingerprint import Shared
from pipeline.studies.folds import Folds

# A story's other items are heeded as if this many more had been just as the detector expected.
UNSURPRISING_ITEMS = 2


def story_residuals(labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(items, classes): how much more often than predicted the other items of its group have each class."""
    residuals = np.eye(probabilities.shape[1])[labels] - probabilities
    totals = np.stack([np.bincount(groups, column) for column in residuals.T], axis=1)
    others = np.bincount(groups)[groups] - 1
    return (totals[groups] - residuals) / (others[:, None] + UNSURPRISING_ITEMS)


def doubts(store: FeatureStore, target: str, built: Built) -> np.ndarray:
    """For each item, 1 less the probability of its label. No witness has seen that label."""
    study, probabilities = store.study, built.judged["detector"].probabilities
    rows = np.arange(len(probabilities))
    labels, groups = study.dataset.labels(target), study.dataset.group_numbers(rows)
    baseline = built.judged[BASELINE].detector.members[BASELINE]
    across_stories = grouped_folds(labels, rows, study.params.detector.folds, study.params.seeds[0])
    folds = Folds(rows, labels, groups, across_stories, built.folds.classes)
    units = folds.units(clone(baseline.learner), Shared(baseline.represent(store.features, rows)))
    witnesses = {
        "detector": np.log(np.maximum(probabilities, np.exp(IMPOSSIBLE))),
        "story": story_residuals(labels, probabilities, groups),
        "baseline": folds.gather(study.executor.run(units, "Doubting labels", single_threaded=True)),
    }
    return -np.expm1(fit_stack(witnesses, labels).log_probabilities(witnesses)[rows, labels])
