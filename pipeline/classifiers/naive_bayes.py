"""Naive Bayes: Bernoulli for sparse views and for the authors' recipe, otherwise Gaussian."""

import numpy as np
from scipy import sparse

from pipeline.classifiers.classifier import Classifier
from pipeline.matrices import Matrix, Stacked


class NaiveBayes(Classifier):
    def _is_binary(self, block: Matrix) -> bool:
        return not self.sized or sparse.issparse(block)

    def _observed(self, features: Stacked) -> Stacked:
        return Stacked(
            [(block > 0).astype(np.float32) if self._is_binary(block) else block for block in features.blocks]
        )

    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        one_hot = np.eye(len(self.classes_), dtype=np.float32)[labels]
        sizes = one_hot.sum(axis=0)
        weights, bias = [], np.log(sizes)
        for block in self._observed(features).blocks:
            sums = block.T @ one_hot
            if self._is_binary(block):
                probability = (sums + 1) / (sizes + 2)
                weights.append(np.log(probability) - np.log1p(-probability))
                bias = bias + np.log1p(-probability).sum(axis=0)
            else:
                # One variance for all classes, raised by the mean variance: a wide latent's
                # faint columns would otherwise count as much as its first.
                variance, centre = block.var(axis=0), block.mean(axis=0)[:, None]
                offsets = sums / sizes - centre
                weights.append(offsets / (variance + variance.mean() + 1e-12)[:, None])
                bias = bias - (weights[-1] * (centre + offsets / 2)).sum(axis=0)
        self.weights_, self.bias_ = np.concatenate(weights), bias

    def scores(self, features: Stacked) -> np.ndarray:
        return self._observed(features) @ self.weights_ + self.bias_
