"""The units that fit a learner. They are apart from the studies so that editing a study reruns no cell."""

import numpy as np
from sklearn.base import clone

from pipeline.classifiers.classifier import Classifier
from pipeline.fitted import Learner, Rows, State
from pipeline.matrices import Stacked


def fit_cell(
    classifier: Classifier, features: dict[str, Stacked], labels: np.ndarray, groups: np.ndarray
) -> dict[str, np.ndarray]:
    """It is given the training labels and groups, and no others."""
    fitted = clone(classifier).fit(features["train"], labels, groups)
    return {split: fitted.predict(features[split]).astype(np.int16) for split in ("valid", "test")}


def fit_fold(
    learner: Learner,
    features: Rows,
    rows: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    held: np.ndarray,
    classes: int,
    keep: bool = False,
) -> State:
    """Learns from `rows`. Gives the log-probabilities of the `held` rows, and with `keep` the fitted learner."""
    fitted = clone(learner).fit(features[rows], labels, groups)
    return {"held": fitted.log_probabilities(features[held], classes), "learner": fitted.state() if keep else None}


def fit_final(learner: Learner, features: Rows, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> State:
    return clone(learner).fit(features[rows], labels, groups).state()


def tune(learner: Learner, features: Rows, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> State:
    return learner.tuned(features[rows], labels, groups).state()
