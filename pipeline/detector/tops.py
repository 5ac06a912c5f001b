"""The layers of MViR's backbones that lie above their stored output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from pipeline.device import Hardware
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone
from pipeline.views.batching import by_length, in_float16
from pipeline.views.image_backbone import ImageBackbone
from pipeline.views.text_backbone import TextBackbone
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

    def module(self) -> nn.Module:
        """A new copy with the pretrained weights."""
        from pipeline.tuning.upper_layers import UpperLayers

        return UpperLayers(self.below) if isinstance(self.below, TextBackbone) else self.below.upper_layers()

    def cost(self, item: np.ndarray) -> int:
        return len(item)

    def encode(self, inputs: Sequence[np.ndarray], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        module = _frozen(self, hardware.device)

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            rows = torch.from_numpy(np.stack([inputs[item] for item in batch])).to(hardware.device).float()
            with hardware.autocast():
                return in_float16(module(rows, torch.ones_like(rows[..., 0], dtype=torch.bool)))

        outputs = by_length(run, np.array([len(rows) for rows in inputs]), hardware.kind)
        return Ragged.of(outputs), np.zeros(len(inputs), dtype=bool)


@lru_cache(maxsize=2)
def _frozen(top: Top, device: str) -> nn.Module:
    return top.module().to(device)
