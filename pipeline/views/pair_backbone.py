"""A network that puts texts and images in one space, such as SigLIP or CLIP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.items.images import open_image
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, in_batches, unloadable
from pipeline.views.hub import CHARACTERS_A_TOKEN, from_files, load_network, load_tokeniser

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

    def encode(self, inputs: Sequence[Any], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        network, tokeniser, processor = self._load(hardware)
        limit = network.config.text_config.max_position_embeddings
        cut, are_texts = np.zeros(len(inputs), dtype=bool), isinstance(inputs[0], str)
        if are_texts:
            # These networks learned from lower-case captions, padded to their full length.
            inputs = [text[: CHARACTERS_A_TOKEN * limit].lower() for text in inputs]
            cut = np.array([len(ids) > limit for ids in tokeniser(inputs, verbose=False)["input_ids"]])

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            own = [inputs[item] for item in batch]
            if are_texts:
                tokens = tokeniser(own, padding="max_length", max_length=limit, truncation=True, return_tensors="pt")
                output = network.get_text_features(**tokens.to(hardware.device))
            else:
                images = [open_image(content, network.config.vision_config.image_size) for content in own]
                pixels = processor(images, return_tensors="pt")["pixel_values"]
                output = network.get_image_features(pixels.to(hardware.device, network.dtype))
            return list(torch.nn.functional.normalize(output.pooler_output.float())[:, None].cpu().numpy())

        return Ragged.of(in_batches(run, range(len(inputs)), BATCH[hardware.kind])), cut


@lru_cache(maxsize=2)
def _processor(model: str, revision: str) -> Any:
    from transformers import AutoImageProcessor

    return from_files(AutoImageProcessor, model, revision)
