"""A network with one hidden layer."""

import warnings
from copy import deepcopy

import numpy as np
from sklearn.neural_network import MLPClassifier

from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.groups import grouped_folds
from pipeline.matrices import Matrix, Stacked

UNITS, EPOCHS = 64, 60
# The length of a typical row as the network sees it.
ROW_LENGTH = 4
# Early stopping holds out one of this many folds, if every class has a row for each.
FOLDS = 10


class Mlp(Classifier):
    def learn_in_groups(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> None:
        gain = np.float32(ROW_LENGTH / np.sqrt(features.total_variance()) if self.sized else 1)
        inputs = features.merged() * gain
        with warnings.catch_warnings(action="ignore"):
            if self.sized:
                model = self._fit_sized(inputs, labels, groups)
            else:
                model = MLPClassifier([1000], max_iter=100, batch_size=2000, random_state=self.seed).fit(inputs, labels)
        self.weights_, self.biases_ = [model.coefs_[0] * gain, model.coefs_[1]], list(model.intercepts_)

    def _fit_sized(self, inputs: Matrix, labels: np.ndarray, groups: np.ndarray) -> MLPClassifier:
        model = MLPClassifier(
            [UNITS],
            max_iter=EPOCHS,
            batch_size=int(np.clip(len(labels) // 12, 8, 512)),
            learning_rate_init=0.003,
            n_iter_no_change=2 if len(labels) > 5000 else 5,
            # Given a plain seed, `partial_fit` would shuffle every epoch alike.
            random_state=np.random.RandomState(self.seed),
        )
        held = grouped_folds(labels, groups, FOLDS, self.seed) == 0
        if np.bincount(labels).min() < FOLDS or len(np.unique(labels[~held])) < len(self.classes_):
            return model.fit(inputs, labels)
        return _stopped_early(model, (inputs[~held], labels[~held]), (inputs[held], labels[held]))

    def scores(self, features: Stacked) -> np.ndarray:
        return np.maximum(features @ self.weights_[0] + self.biases_[0], 0) @ self.weights_[1] + self.biases_[1]


def _stopped_early(
    model: MLPClassifier, train: tuple[Matrix, np.ndarray], held_out: tuple[Matrix, np.ndarray]
) -> MLPClassifier:
    """At its most accurate epoch. scikit-learn's own early stopping draws rows, and so splits groups."""
    classes, (held_inputs, held_labels) = np.unique(train[1]), held_out
    best, best_accuracy, best_epoch = model, -1.0, 0
    for epoch in range(model.max_iter):
        accuracy = np.mean(model.partial_fit(*train, classes=classes).predict(held_inputs) == held_labels)
        if accuracy > best_accuracy:
            best, best_accuracy, best_epoch = deepcopy(model), accuracy, epoch
        elif epoch - best_epoch > model.n_iter_no_change:
            break
    return best
