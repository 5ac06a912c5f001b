"""Matrices that are not one rectangular array: views side by side, and rows of unequal length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

Matrix = Any  # a float32 array, or a CSR matrix


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def squares(matrix: Matrix, axis: int) -> np.ndarray:
    """The sum of squares of each column (axis 0) or row (axis 1)."""
    if sparse.issparse(matrix):
        return np.asarray(matrix.power(2).sum(axis=axis)).ravel()
    return np.einsum("ij,ij->i" if axis else "ij,ij->j", matrix, matrix)


def column_means(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.mean(axis=0, dtype=np.float64), dtype=np.float32).ravel()


@dataclass
class Stacked:
    """Views side by side. Each block keeps its own format, so count views stay sparse."""

    blocks: list[Matrix]

    @classmethod
    def of(cls, features: Stacked | Matrix) -> Stacked:
        if isinstance(features, Stacked):
            return features
        convert = sparse.csr_matrix if sparse.issparse(features) else np.asarray
        return cls([convert(features, dtype=np.float32)])

    @property
    def width(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    def __len__(self) -> int:
        return self.blocks[0].shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> Stacked:
        return Stacked([block[rows] for block in self.blocks])

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        parts = (block @ right[span] for block, span in zip(self.blocks, self.spans(), strict=True))
        total = next(parts)
        for part in parts:
            total += part
        return total

    def spans(self) -> list[slice]:
        edges = accumulate((block.shape[1] for block in self.blocks), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def transposed_times(self, right: np.ndarray) -> np.ndarray:
        return np.concatenate([block.T @ right for block in self.blocks])

    def inner(self, other: Stacked) -> np.ndarray:
        """The dot product of every row with every row of `other`."""
        parts = (dense(ours @ theirs.T) for ours, theirs in zip(self.blocks, other.blocks, strict=True))
        total = next(parts)
        for part in parts:
            total += part
        return total

    def means(self) -> np.ndarray:
        return np.concatenate([column_means(block) for block in self.blocks])

    def squared_norms(self) -> np.ndarray:
        return np.sum([squares(block, axis=1) for block in self.blocks], axis=0)

    def total_variance(self) -> float:
        """The mean squared distance from the centre. Never zero, so that it can divide."""
        return max(float(self.squared_norms().mean(dtype=np.float64) - np.square(self.means()).sum()), 1e-12)

    def merged(self) -> Matrix:
        """One matrix, for libraries that need one."""
        if len(self.blocks) == 1:
            return self.blocks[0]
        if any(sparse.issparse(block) for block in self.blocks):
            return sparse.hstack([sparse.csr_matrix(block) for block in self.blocks], format="csr")
        return np.hstack(self.blocks)

    def chunks(self, size: int = 1024) -> Iterator[Stacked]:
        # Slicing copies a sparse block, even the whole of one.
        return (self[start : start + size] if len(self) > size else self for start in range(0, len(self), size))


@dataclass
class Ragged:
    """Item i owns values[offsets[i]:offsets[i + 1]]."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, items: Sequence[np.ndarray]) -> Self:
        return cls(np.concatenate(items), np.cumsum([0, *map(len, items)]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, item: int) -> np.ndarray:
        return self.values[self.offsets[item] : self.offsets[item + 1]]

    def take(self, items: Sequence[int] | np.ndarray) -> Ragged:
        starts, lengths = self.offsets[:-1][items], self.lengths[items]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return Ragged(self.values[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets)

    def means(self) -> np.ndarray:
        """Each item's mean row, or zeros where it has none."""
        pooled = np.zeros((len(self), self.values.shape[1]), dtype=np.float32)
        for item in np.flatnonzero(self.lengths).tolist():
            pooled[item] = self[item].mean(axis=0, dtype=np.float32)
        return pooled


@dataclass
class RegionSet:
    """Image regions, with each distinct image stored once."""

    regions: Ragged  # an image's (regions, channels)
    images: Ragged  # an item's positions in `regions`

    def __len__(self) -> int:
        return len(self.images)

    def means(self) -> np.ndarray:
        """The mean over all regions of each item's images, or zeros where it has none."""
        return Ragged(self.regions.means()[self.images.values], self.images.offsets).means()
