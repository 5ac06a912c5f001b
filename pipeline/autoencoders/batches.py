"""Rows of a view as torch sees them. A sparse view stays sparse, in both directions of the product."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from pipeline.matrices import Matrix, squares


class Csr(NamedTuple):
    indices: Tensor
    indptr: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_matrix) -> Csr:
        return cls(*(torch.tensor(part) for part in (matrix.indices, matrix.indptr, matrix.data)))

    def to(self, device: str) -> Csr:
        return Csr(*(part.to(device, non_blocking=True) for part in self))

    def times(self, right: Tensor) -> Tensor:
        # Several times faster on a CPU than torch's own sparse product.
        weights = self.values.to(right.dtype)
        return embedding_bag(
            self.indices, right, self.indptr, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, right: Tensor, rows: SparseRows) -> Tensor:
        context.rows = rows
        return rows.forward.times(right.detach().contiguous())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.rows.transposed.times(gradients[0].contiguous()), None


@dataclass
class SparseRows:
    forward: Csr
    transposed: Csr
    column_sums: Tensor
    column_squares: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_matrix) -> SparseRows:
        sums = torch.tensor(np.asarray(matrix.sum(axis=0)).ravel())
        return cls(Csr.of(matrix), Csr.of(matrix.T.tocsr()), sums, torch.tensor(squares(matrix, axis=0)))

    def __len__(self) -> int:
        return len(self.forward.indptr) - 1

    def __matmul__(self, right: Tensor) -> Tensor:
        return _SparseProduct.apply(right, self)

    @property
    def nbytes(self) -> int:
        return 2 * sum(part.nbytes for part in self.forward)

    def to(self, device: str) -> SparseRows:
        return SparseRows(*(part.to(device) for part in vars(self).values()))

    def subtracted_from(self, dense: Tensor) -> Tensor:
        """Works in place."""
        indices, indptr, values = self.forward
        rows = torch.repeat_interleave(indptr.diff().long(), output_size=len(values))
        return dense.index_put_((rows, indices.long()), -values.to(dense.dtype), accumulate=True)


Rows = Tensor | SparseRows
Batch = dict[str, Rows]


def make_batch(views: dict[str, Matrix], rows: np.ndarray | slice = slice(None)) -> Batch:
    return {
        name: SparseRows.of(view[rows]) if sparse.issparse(view) else torch.as_tensor(view[rows])
        for name, view in views.items()
    }


def moved(batch: Batch, device: str) -> Batch:
    return {name: rows.to(device) for name, rows in batch.items()}


def size_of(batch: Batch) -> int:
    return len(next(iter(batch.values())))
