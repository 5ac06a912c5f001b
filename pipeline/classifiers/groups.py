"""Rows that tell one story form a group. A model tried on a story that it learned from looks better than it is."""

import numpy as np

from pipeline.matrices import Stacked

# A group with more than this share of a fold's rows is placed singly. The smaller ones are placed in bulk.
LARGE = 0.02
# Rows that differ by less than this share of their usual size differ by rounding alone.
ROUNDING = 1e-5


def without_repeats(
    features: Stacked, labels: np.ndarray, groups: np.ndarray
) -> tuple[Stacked, np.ndarray, np.ndarray]:
    """Rows with the same group, label and features count once: a repeat is no new evidence."""
    # Two random projections tell rows apart, and cost far less than comparing every column.
    sketch = features @ np.random.default_rng(0).standard_normal((features.width, 2), dtype=np.float32)
    order = np.lexsort((sketch[:, 0], labels, groups))
    differs = (np.abs(np.diff(sketch[order], axis=0)) > ROUNDING * np.abs(sketch).mean()).any(axis=1)
    differs |= (np.diff(groups[order]) != 0) | (np.diff(labels[order]) != 0)
    if differs.all():
        return features, labels, groups
    firsts = np.sort(np.minimum.reduceat(order, np.flatnonzero(np.append(True, differs))))
    return features[firsts], labels[firsts], groups[firsts]


def grouped_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, numbered from the fold with the most groups. There are fewer than `count` only if groups are.

    Groups stay whole. As far as that allows, every fold has every class, and the same size and mix as the others.
    scikit-learn's StratifiedGroupKFold promises neither of the first two, and takes seconds on 40,000 groups.
    """
    names, groups = np.unique(groups, return_inverse=True)
    classes, labels = np.unique(labels, return_inverse=True)
    groups = np.random.default_rng(seed).permutation(len(names))[groups]
    counts = np.zeros((len(names), len(classes)), dtype=np.int64)
    np.add.at(counts, (groups, labels), 1)
    packing = _Packing(counts, count)
    packing.cover_classes()
    packing.place_large_groups()
    packing.share_out_the_rest()
    fullest_first = np.argsort(-np.bincount(packing.folds), kind="stable")
    return np.argsort(fullest_first)[packing.folds[groups]]


class _Packing:
    """Groups on their way into folds. `counts` is (groups, classes), with the groups in random order."""

    def __init__(self, counts: np.ndarray, count: int) -> None:
        self.counts, self.sizes = counts, counts.sum(axis=1)
        self.fold_size = self.sizes.sum() / count
        self.folds = np.full(len(counts), -1)
        self.held = np.zeros((count, counts.shape[1]), dtype=np.int64)  # (folds, classes)

    def _place(self, groups: np.ndarray, folds: np.ndarray | np.integer) -> None:
        self.folds[groups] = folds
        np.add.at(self.held, folds, self.counts[groups])

    def _largest_waiting(self, wanted: np.ndarray) -> np.ndarray:
        groups = np.flatnonzero(wanted & (self.folds < 0))
        return groups[np.argsort(-self.sizes[groups], kind="stable")]

    def cover_classes(self) -> None:
        """Gives each fold one group of each class, beginning with the class that has the fewest."""
        for label in np.argsort(np.count_nonzero(self.counts, axis=0), kind="stable"):
            smallest_first = np.argsort(self.held.sum(axis=1), kind="stable")
            lacking = smallest_first[self.held[smallest_first, label] == 0]
            groups = self._largest_waiting(self.counts[:, label] > 0)[: len(lacking)]
            self._place(groups, lacking[: len(groups)])

    def place_large_groups(self) -> None:
        """Each goes to the fold that holds the least, of all rows and of the group's own classes."""
        totals = self.counts.sum(axis=0)
        for group in self._largest_waiting(self.sizes > LARGE * self.fold_size):
            of_its_classes = (self.held / totals) @ (self.counts[group] / self.sizes[group])
            self._place(group, np.argmin(self.held.sum(axis=1) / totals.sum() + of_its_classes))

    def share_out_the_rest(self) -> None:
        """Cuts each class's groups among the folds, in proportion to the room that each fold has left."""
        main_class = self.counts.argmax(axis=1)
        for label in np.unique(main_class[self.folds < 0]):
            groups = np.flatnonzero((main_class == label) & (self.folds < 0))
            room = np.maximum(self.fold_size - self.held.sum(axis=1), 0)
            sizes = self.sizes[groups]
            middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
            self._place(groups, np.searchsorted(np.cumsum(room) / room.sum(), middles))
