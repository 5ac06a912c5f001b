"""Random forests and extremely randomised trees."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from pipeline.classifiers.classifier import Classifier, log_of_shares
from pipeline.matrices import Stacked, dense

TREES, AUTHORS_TREES = 100, 1000
# Trees pick columns blindly, and in a wide latent most are noise. So they get those in which the classes differ most.
MOST_COLUMNS = 64


def _discriminative_columns(features: Stacked, labels: np.ndarray) -> np.ndarray:
    one_hot = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    sizes = one_hot.sum(axis=0)
    between = np.square(features.transposed_times(one_hot) / sizes - features.means()[:, None]) @ sizes
    return np.sort(np.argsort(-between, kind="stable")[:MOST_COLUMNS])


def _columns(features: Stacked, kept: np.ndarray) -> np.ndarray:
    per_block = (kept[(span.start <= kept) & (kept < span.stop)] - span.start for span in features.spans())
    return np.hstack([dense(block[:, columns]) for block, columns in zip(features.blocks, per_block, strict=True)])


class RandomForest(Classifier):
    ensemble: Any = RandomForestClassifier
    rows_per_tree = 1500

    def learn(self, features: Stacked, labels: np.ndarray) -> None:
        # Most columns of a sparse view are constant within a node, and cost little to try.
        narrowed = self.sized and not all(map(sparse.issparse, features.blocks))
        kept = _discriminative_columns(features, labels) if narrowed else np.arange(features.width)
        merged = _columns(features, kept) if narrowed else features.merged()
        options: dict[str, Any] = {"n_estimators": AUTHORS_TREES}
        if self.sized:
            options = {"n_estimators": TREES, "min_samples_leaf": 2 if len(features) < 5000 else 4}
            if (rows := max(self.rows_per_tree, len(features) // 8)) < len(features):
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
        self.columns_ = kept[np.concatenate([np.maximum(tree.feature, 0) for tree in trees])].astype(np.int32)
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])
        self.shares_ = np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32)

    def scores(self, features: Stacked) -> np.ndarray:
        values = np.hstack([dense(block) for block in features.blocks])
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
    rows_per_tree = 4000
