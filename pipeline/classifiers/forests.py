"""Random forests and extremely randomised trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from pipeline.classifiers.classifier import Classifier, log_of_shares
from pipeline.matrices import Stacked, dense

TREES, AUTHORS_TREES = 100, 1000
# More columns to try at a split would cost more, and find only more noise in a wide latent.
MOST_TRIED = 24


class RandomForest(Classifier):
    ensemble: Any = RandomForestClassifier
    rows_a_tree = 1500

    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        merged = features.merged()
        options: dict[str, Any] = {"n_estimators": AUTHORS_TREES}
        if self.sized:
            options = {"n_estimators": TREES, "min_samples_leaf": 2 if len(features) < 5000 else 4}
            # Most columns of a sparse view are constant within a node, and cost little to try.
            if isinstance(merged, np.ndarray):
                options["max_features"] = min(MOST_TRIED, int(np.sqrt(features.width)))
            if (rows := max(self.rows_a_tree, len(features) // 8)) < len(features):
                options |= {"bootstrap": True, "max_samples": rows}
        trees = [tree.tree_ for tree in self.ensemble(random_state=self.seed, **options).fit(merged, labels)]
        # All trees in one set of arrays, with a leaf as its own child.
        self.roots_ = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees]
        self.children_ = np.concatenate(
            [
                root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs)
                for root, pairs in zip(self.roots_, children, strict=True)
            ]
        ).astype(np.int32)
        self.columns_ = np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int32)
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])
        self.shares_ = np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32)

    def scores(self, features: Stacked) -> np.ndarray:
        values = dense(features.merged())
        nodes = np.tile(self.roots_, len(values))
        moving = np.arange(len(nodes))
        while len(moving):
            here = nodes[moving]
            right = values[moving // len(self.roots_), self.columns_[here]] > self.thresholds_[here]
            nodes[moving] = reached = self.children_[here, right.astype(np.intp)]
            moving = moving[reached != here]
        return log_of_shares(self.shares_[nodes].reshape(len(values), len(self.roots_), -1).mean(axis=1))


class ExtraTrees(RandomForest):
    ensemble = ExtraTreesClassifier
    rows_a_tree = 4000
