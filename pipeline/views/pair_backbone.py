"""A network that puts texts and images in one space, such as SigLIP or CLIP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.items.images import open_image
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, unloadable
from pipeline.views.batching import in_batches
from pipeline.views.hub import CHARACTERS_A_TOKEN, from_files, load_network, load_tokeniser

if TYPE_CHECKING:
    from torch import Tensor

BATCH = {"cpu": 8, "cuda": 256}


@dataclass(frozen=True)
class PairBackbone(Backbone):
    """One call takes texts or images, not both. Each gives one row of length 1."""

    shard_cost: ClassVar[int] = 512

    def cost(self, item: str | Path) -> int:
        return 1 if isinstance(item, str) else 4

    def _load(self, hardware: Hardware) -> tuple[Any, Any, Any]:
        source = self._packed or self.model
        network = load_network(source, self.revision, hardware)
        if not hasattr(network, "get_text_features"):
            raise unloadable(self.model, "it does not encode both texts and images")
        return network, load_tokeniser(source, self.revision), _processor(source, self.revision)

    def pack(self, folder: Path) -> None:
        for part in self._load(Hardware()):
            part.save_pretrained(folder)

    def _cut(self, inputs: Sequence[Any], hardware: Hardware) -> np.ndarray:
        if not isinstance(inputs[0], str):
            return np.zeros(len(inputs), dtype=bool)
        network, tokeniser, _ = self._load(hardware)
        limit = network.config.text_config.max_position_embeddings
        return np.array([len(ids) > limit for ids in tokeniser(_captions(inputs, limit), verbose=False)["input_ids"]])

    def _tensors(self, inputs: Sequence[Any], hardware: Hardware) -> dict[str, Tensor]:
        """The arguments of the network's text side or of its image side."""
        network, tokeniser, processor = self._load(hardware)
        if isinstance(inputs[0], str):
            # SigLIP learned from captions that were padded to its full length, and reads its answer off the padding.
            limit = network.config.text_config.max_position_embeddings
            options = {"padding": "max_length", "max_length": limit, "truncation": True, "return_tensors": "pt"}
            return dict(tokeniser(_captions(inputs, limit), **options).to(hardware.device))
        images = [open_image(source, network.config.vision_config.image_size) for source in inputs]
        pixels = processor(images, return_tensors="pt")["pixel_values"]
        return {"pixel_values": pixels.to(hardware.device, network.dtype)}

    def encode(self, inputs: Sequence[Any], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        network = self._load(hardware)[0]
        side = network.get_text_features if isinstance(inputs[0], str) else network.get_image_features

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            output = side(**self._tensors([inputs[item] for item in batch], hardware))
            return list(torch.nn.functional.normalize(output.pooler_output.float())[:, None].cpu().numpy())

        return Ragged.of(in_batches(run, range(len(inputs)), BATCH[hardware.kind])), self._cut(inputs, hardware)


def _captions(texts: Sequence[str], limit: int) -> list[str]:
    """These networks learned from lower case."""
    return [text[: CHARACTERS_A_TOKEN * limit].lower() for text in texts]


@lru_cache(maxsize=2)
def _processor(model: str, revision: str) -> Any:
    from transformers import AutoImageProcessor

    return from_files(AutoImageProcessor, model, revision)
