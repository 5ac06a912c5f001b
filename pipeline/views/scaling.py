"""Puts views on a common scale. Sparse views are never centred, so they stay sparse."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from pipeline.fitted import Fitted
from pipeline.matrices import Matrix, Stacked, dense


@dataclass(kw_only=True, eq=False, repr=False)
class Scaler(TransformerMixin, Fitted):
    """`balanced` gives the view a total variance of 1, and `minmax` each column the range 0 to 1.

    A dense row of zeros stands for a missing view. Balanced scaling leaves it at the centre.
    """

    method: str = "balanced"

    def fit(self, view: Matrix, labels: object = None) -> Self:
        self.shift_ = np.zeros(view.shape[1], dtype=np.float32)
        if self.method == "minmax":
            if not sparse.issparse(view):
                self.shift_ = view.min(axis=0)
            spread = dense(view.max(axis=0)).ravel() - self.shift_
        elif sparse.issparse(view):
            # A floor, as below: the shapes of texts that were cleaned beforehand are all nearly the same.
            rows = Stacked([view])
            spread = np.full(view.shape[1], np.sqrt(max(rows.total_variance(), 0.01 * rows.squared_norms().mean())))
        else:
            present = view[view.any(axis=1)] if view.any() else view
            self.shift_, spread = (
                present.mean(axis=0, dtype=np.float64).astype(np.float32),
                present.std(axis=0),
            )
            # A floor, so that a column that is almost constant in training cannot explode on new items.
            spread = np.maximum(spread, 0.1 * np.median(spread))
            variance = np.square(present.std(axis=0)[spread > 0] / spread[spread > 0]).sum()
            spread = spread * np.sqrt(variance)
        self.factor_ = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-6).astype(np.float32)
        return self

    def transform(self, view: Matrix) -> Matrix:
        if sparse.issparse(view):
            return sparse.csr_matrix((view.data * self.factor_[view.indices], view.indices, view.indptr), view.shape)
        scaled = (view - self.shift_) * self.factor_
        if self.method == "balanced":
            scaled[~view.any(axis=1)] = 0
        return scaled
