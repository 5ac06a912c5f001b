"""SigLIP's two towers, giving a text's tokens and an image's patches."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.matrices import Ragged
from pipeline.views.batching import in_batches, in_float16
from pipeline.views.hub import load_tokeniser, loading, model_path
from pipeline.views.hub_cache import CONFIG
from pipeline.views.image_backbone import SIDE, VGG
from pipeline.views.pair_backbone import BATCH, PairBackbone

if TYPE_CHECKING:
    from torch import nn

SIGLIP = "siglip"


def read_config(model: str, revision: str) -> dict[str, Any]:
    """A model's config.json, without waiting for its library. A bare file of weights has none."""
    if model == VGG or not (file := model_path(model, revision, weights=False) / CONFIG).is_file():
        return {}
    with loading(model, Hardware()):
        return dict(json.loads(file.read_bytes()))


def is_siglip(model: str, revision: str) -> bool:
    return read_config(model, revision).get("model_type") == SIGLIP


@dataclass(frozen=True, kw_only=True)
class TowerBackbone(PairBackbone):
    """The top `layers_above` layers are not run, and `upper_layers` gives them."""

    layers_above: int = 0

    # The tower's name and that of its last normalisation, and the grid that its output is averaged to.
    tower: ClassVar[str]
    norm: ClassVar[str]
    side: ClassVar[int | None]

    def upper_layers(self) -> nn.Module:
        from pipeline.views.tower_layers import upper_layers

        return upper_layers(
            self._load(Hardware())[0].get_submodule(self.tower), self.norm, self.layers_above, self.side
        )

    def encode(self, inputs: Sequence[Any], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        from pipeline.views.tower_layers import TowerLayers, lower_layers

        tower = self._load(hardware)[0].get_submodule(self.tower)
        if self.layers_above:
            layers = lower_layers(tower, self.model, self.layers_above)
        else:
            layers = TowerLayers(tower.encoder, tower.get_submodule(self.norm), self.side)

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            given = self._tensors([inputs[item] for item in batch], hardware)
            return in_float16(layers(tower.embeddings(given.get("input_ids", given.get("pixel_values")))))

        return Ragged.of(in_batches(run, range(len(inputs)), BATCH[hardware.kind])), self._cut(inputs, hardware)


class PatchBackbone(TowerBackbone):
    tower, norm, side = "vision_model", "post_layernorm", SIDE


class CaptionBackbone(TowerBackbone):
    """Every text has a row for each position, because SigLIP gathers its meaning in the padding."""

    tower, norm, side = "text_model", "final_layer_norm", None

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([bool("".join(self.tokens(text)).strip()) for text in texts], dtype=bool)

    def tokens(self, text: str) -> list[str]:
        """The piece of the text behind each row, up to the padding. Special tokens give an empty string."""
        tokeniser = load_tokeniser(self._packed or self.model, self.revision)
        ids = tokeniser(text.lower(), verbose=False)["input_ids"]
        return tokeniser.batch_decode([[number] for number in ids], skip_special_tokens=True)
