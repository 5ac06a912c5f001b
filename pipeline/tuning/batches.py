"""Cached tokens as padded batches. Lengths are rounded up to a few sizes, since each shape keeps memory of its own."""

from dataclasses import dataclass

import numpy as np

from pipeline.matrices import Ragged

LEAST_STEP = 4


def rounded(lengths: np.ndarray) -> np.ndarray:
    """Up to a multiple of 4, or to one of four sizes in each doubling where those lie further apart."""
    step = np.maximum(LEAST_STEP, 2 ** np.floor(np.log2(lengths)).astype(np.int64) // 4)
    return lengths + -lengths % step


@dataclass
class TokenRows:
    """Some items of the cached tokens, which stay on disk until a batch needs them."""

    tokens: Ragged
    rows: np.ndarray
    blanked: bool = False  # they are to be answered without being read

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> TokenRows:
        return TokenRows(self.tokens, self.rows[rows], self.blanked)

    @property
    def sizes(self) -> np.ndarray:
        return rounded(self.tokens.offsets[self.rows + 1] - self.tokens.offsets[self.rows])

    def padded(self) -> tuple[np.ndarray, np.ndarray]:
        """The tokens as (items, length, width), and a mask that is true for the real ones."""
        taken = self.tokens.take(self.rows)
        mask = np.arange(self.sizes.max()) < taken.lengths[:, None]
        padded = np.zeros((*mask.shape, taken.values.shape[1]), dtype=taken.values.dtype)
        padded[mask] = taken.values
        return padded, mask


def shuffled_batches(sizes: np.ndarray, batch_size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch's positions, in batches of similar length."""
    order = np.lexsort((random.random(len(sizes)), sizes))
    batches = np.array_split(order, -(-len(order) // batch_size))
    return [batches[place] for place in random.permutation(len(batches))]
