"""Nearest neighbours: the authors' five by distance, or by cosine with their number chosen on the training rows."""

import numpy as np

from pipeline.classifiers.classifier import Classifier, log_of_shares
from pipeline.matrices import Stacked

COUNTS = (5, 15, 35, 75, 150)
TRIAL_ROWS = 1000


class Knn(Classifier):
    def learn_in_groups(self, features: Stacked, labels: np.ndarray, groups: np.ndarray) -> None:
        self.rows_, self.labels_, self.count_ = features.blocks, labels, min(COUNTS[0], len(labels))
        outside_largest = len(labels) - np.unique(groups, return_counts=True)[1].max()
        counts = [count for count in COUNTS if count < len(labels) / 4 and count <= outside_largest]
        if self.sized and counts:
            self.count_ = self._best_count(features, groups, counts)

    def _best_count(self, features: Stacked, groups: np.ndarray, counts: list[int]) -> int:
        """By the Brier score of rows whose own group is left out."""
        trial = np.random.default_rng(self.seed).permutation(len(features))[:TRIAL_ROWS]
        distances = self._distances(features[trial])
        np.copyto(distances, np.inf, where=groups[trial, None] == groups)
        nearest = _nearest(distances, counts[-1])
        in_order = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
        votes, truth = self._votes(in_order), self._votes(trial)
        return min(counts, key=lambda count: np.square(votes[:, :count].mean(axis=1) - truth).sum())

    def _distances(self, features: Stacked) -> np.ndarray:
        """(items, training rows), in the order of the true distances along each row."""
        known = Stacked(self.rows_)
        products, norms = features.inner(known), known.squared_norms()
        if not self.sized:
            return norms / 2 - products
        products *= -1 / np.sqrt(norms + 1e-12)
        return products

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        """The classes of these training rows, one-hot along a new last axis."""
        return np.eye(len(self.classes_), dtype=np.float32)[self.labels_[rows]]

    def scores(self, features: Stacked) -> np.ndarray:
        return log_of_shares(self._votes(_nearest(self._distances(features), self.count_)).mean(axis=1))


def _nearest(distances: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(distances, count - 1, axis=1)[:, :count]
