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
) -> np.ndarray:
    """Learns from `rows`, and gives the log-probabilities of the `held` rows."""
    return clone(learner).fit(features[rows], labels, groups).log_probabilities(features[held], classes)


def fit_and_keep(
    learner: Learner,
    features: Rows,
    rows: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    held: np.ndarray,
    classes: int,
) -> State:
    """Learns from `rows`, and gives the fitted learner with the log-probabilities of the `held` rows."""
    fitted = clone(learner).fit(features[rows], labels, groups)
    return {"learner": fitted.state(), "held": fitted.log_probabilities(features[held], classes)}


def fit_final(learner: Learner, features: Rows, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> State:
    return clone(learner).fit(features[rows], labels, groups).state()


def tune(learner: Learner, features: Rows, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> State:
    return learner.tuned(features[rows], labels, groups).state()
