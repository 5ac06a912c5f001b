"""The layers of MViR's backbones that lie above their stored output."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from pipeline.device import Hardware
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, in_batches
from pipeline.views.image_backbone import ImageBackbone, in_float16
from pipeline.views.text_backbone import BATCH_TOKENS, TextBackbone
from pipeline.views.tower_backbones import TowerBackbone
from pipeline.views.view import View

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class Top(Backbone):
    """MViR trains its `module`. Run as a backbone on the rows from `below`, it gives the frozen network's output."""

    below: TextBackbone | ImageBackbone | TowerBackbone

    shard_cost: ClassVar[int] = 16_000

    @classmethod
    def above(cls, view: View) -> Self | None:
        """None where the view ran its whole network."""
        below = getattr(view, "backbone", None)
        assert isinstance(below, TextBackbone | ImageBackbone | TowerBackbone)
        is_cut = below.layer if isinstance(below, TextBackbone) else below.layers_above
        return cls(below.model, below.revision, below=below) if is_cut else None

    def module(self) -> "nn.Module":
        """A new copy with the pretrained weights."""
        from pipeline.tuning.upper_layers import UpperLayers

        return UpperLayers(self.below) if isinstance(self.below, TextBackbone) else self.below.upper_layers()

    def cost(self, item: np.ndarray) -> int:
        return len(item)

    def encode(self, inputs: Sequence[np.ndarray], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        module, by_length = _frozen(self, hardware.device), defaultdict(list)
        for item, rows in enumerate(inputs):
            by_length[len(rows)].append(item)

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            rows = torch.from_numpy(np.stack([inputs[item] for item in batch])).to(hardware.device).float()
            with hardware.autocast():
                return in_float16(module(rows, torch.ones_like(rows[..., 0], dtype=torch.bool)))

        outputs: dict[int, np.ndarray] = {}
        for length, items in by_length.items():
            size = max(1, BATCH_TOKENS[hardware.kind] // length)
            outputs.update(zip(items, in_batches(run, items, size), strict=True))
        return Ragged.of([outputs[item] for item in range(len(inputs))]), np.zeros(len(inputs), dtype=bool)


@lru_cache(maxsize=2)
def _frozen(top: Top, device: str) -> "nn.Module":
    return top.module().to(device)
