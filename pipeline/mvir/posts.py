"""MViR's cached inputs, and batches of them. Shapes: b items, m tokens, i images, r regions, c classes."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.device import Hardware
from pipeline.matrices import Ragged, RegionSet


class Top(Protocol):
    """The layers of a backbone that lie above its stored output."""

    def module(self) -> nn.Module:
        """A pretrained copy, to call with stored rows (b, m or r, channels) and the mask of the real ones."""


@dataclass
class Posts:
    """Every item's token features, and the region features of its images. MViR trains any top that is given."""

    tokens: Ragged
    regions: RegionSet
    text_top: Top | None = None
    image_top: Top | None = None

    def __len__(self) -> int:
        return len(self.tokens)


class PostBatch(NamedTuple):
    tokens: Tensor  # (tokens in the batch, channels), with no padding
    token_places: Tensor  # (b, m) positions in `tokens`
    token_mask: Tensor  # (b, m), true for a real token
    regions: Tensor  # (images in the batch, r, channels)
    image_places: Tensor  # (b, i) positions in `regions`; one past the last stands for "no image"
    image_mask: Tensor  # (b, i)
    prior: Tensor | None  # (b, c) another model's log-probabilities, which every cue corrects


def _padded(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each item's rows are in a flat batch, and which places are real."""
    steps = np.arange(max(lengths.max(), 1))
    mask = steps < lengths[:, None]
    return np.where(mask, (np.cumsum(lengths) - lengths)[:, None] + steps, 0), mask


class Batcher:
    """Features stay on the GPU if they fit. Otherwise each batch is read from the mapped files."""

    def __init__(self, posts: Posts, hardware: Hardware, prior: np.ndarray | None = None) -> None:
        self.posts, self.hardware, self.prior = posts, hardware, prior
        self.precision = getattr(torch, hardware.precision)
        regions = posts.regions.regions
        arrays = [posts.tokens.values, regions.values.reshape(len(regions), -1, regions.values.shape[1])]
        storage = hardware.device if hardware.holds(sum(array.nbytes for array in arrays)) else "cpu"
        self.tokens, self.regions = (torch.from_numpy(array).to(storage) for array in arrays)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.hardware.device, non_blocking=True)

    def _gather(self, values: Tensor, rows: np.ndarray) -> Tensor:
        taken = values.index_select(0, torch.from_numpy(rows).to(values.device, non_blocking=True))
        return taken.to(self.hardware.device, non_blocking=True).to(self.precision)

    def __call__(self, items: np.ndarray) -> PostBatch:
        offsets, images = self.posts.tokens.offsets, [self.posts.regions.images[item] for item in items]
        rows = np.concatenate([np.arange(offsets[item], offsets[item + 1]) for item in items])
        token_places, token_mask = _padded(offsets[items + 1] - offsets[items])
        counts = np.array([len(positions) for positions in images])
        image_places, image_mask = _padded(counts)
        image_places[counts == 0, 0], image_mask[:, 0] = counts.sum(), True
        return PostBatch(
            tokens=self._gather(self.tokens, rows),
            token_places=self._on_device(token_places),
            token_mask=self._on_device(token_mask),
            regions=self._gather(self.regions, np.concatenate(images)),
            image_places=self._on_device(image_places),
            image_mask=self._on_device(image_mask),
            prior=None if self.prior is None else self._on_device(self.prior[items].astype(np.float32)),
        )
