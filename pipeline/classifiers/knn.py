"""Nearest neighbours: the authors' five by distance, or by cosine with their number chosen on the training rows."""

import numpy as np

from pipeline.classifiers.classifier import Classifier, log_of_shares
from pipeline.matrices import Stacked

COUNTS = (5, 15, 35, 75, 150)
TRIAL_ROWS = 1000


class Knn(Classifier):
    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        self.rows_, self.labels_, self.count_ = features.blocks, labels, min(COUNTS[0], len(labels))
        counts = [count for count in COUNTS if count < len(labels) / 4]
        if self.sized and counts:
            trial = np.random.default_rng(self.seed).permutation(len(labels))[:TRIAL_ROWS]
            # The nearest is the row itself.
            votes = self._votes(features[trial], counts[-1] + 1, in_order=True)[:, 1:]
            truth = np.eye(len(self.classes_))[labels[trial]]
            self.count_ = min(counts, key=lambda count: np.square(votes[:, :count].mean(axis=1) - truth).sum())

    def _votes(self, features: Stacked, count: int, in_order: bool = False) -> np.ndarray:
        """The neighbours' classes, one-hot: (items, count, classes)."""
        known = Stacked(self.rows_)
        distance, norms = features.inner(known), known.squared_norms()
        if self.sized:
            distance *= -1 / np.sqrt(norms + 1e-12)
        else:
            distance = norms / 2 - distance
        nearest = np.argpartition(distance, count - 1, axis=1)[:, :count]
        if in_order:
            nearest = np.take_along_axis(nearest, np.take_along_axis(distance, nearest, 1).argsort(axis=1), 1)
        return np.eye(len(self.classes_), dtype=np.float32)[self.labels_[nearest]]

    def scores(self, features: Stacked) -> np.ndarray:
        return log_of_shares(self._votes(features, self.count_).mean(axis=1))
