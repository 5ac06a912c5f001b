"""A network with one hidden layer."""

import warnings
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from pipeline.classifiers.classifier import Classifier
from pipeline.matrices import Stacked

UNITS = 64
# The length of a typical row as the network sees it.
ROW_LENGTH = 4


class Mlp(Classifier):
    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        options: dict[str, Any] = {"hidden_layer_sizes": [1000], "max_iter": 100, "batch_size": 2000}
        gain = np.float32(1)
        if self.sized:
            gain = np.float32(ROW_LENGTH / np.sqrt(features.total_variance()))
            options = {
                "hidden_layer_sizes": [UNITS],
                "max_iter": 60,
                "batch_size": int(np.clip(len(features) // 12, 8, 512)),
                "learning_rate_init": 0.003,
                "early_stopping": bool(np.bincount(labels).min() >= 10),
                "n_iter_no_change": 2 if len(features) > 5000 else 5,
            }
        with warnings.catch_warnings(action="ignore"):
            model = MLPClassifier(random_state=self.seed, **options).fit(features.merged() * gain, labels)
        self.weights_, self.biases_ = [model.coefs_[0] * gain, model.coefs_[1]], list(model.intercepts_)

    def scores(self, features: Stacked) -> np.ndarray:
        return np.maximum(features @ self.weights_[0] + self.biases_[0], 0) @ self.weights_[1] + self.biases_[1]
