"""Any encoder or decoder on the hub, giving its tokens or their pool."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone, in_batches
from pipeline.views.hub import CHARACTERS_A_TOKEN, load_network, load_tokeniser

BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
# Texts are batched by padded length, and that depends on the text alone: so its output does not
# depend on its neighbours, and a CPU spends nothing on padding.
PAD_TO = {"cpu": 1, "cuda": 16}


@dataclass(frozen=True, kw_only=True)
class TextBackbone(Backbone):
    max_tokens: int
    pooling: str | None  # None keeps every token

    shard_cost: ClassVar[int] = 120_000

    def cost(self, item: str) -> int:
        return min(len(item.encode()), 4 * self.max_tokens) + 8

    def _load(self, hardware: Hardware) -> tuple[Any, Any]:
        source = self._packed or self.model
        return load_tokeniser(source, self.revision), load_network(source, self.revision, hardware)

    def pack(self, folder: Path) -> None:
        for part in self._load(Hardware()):
            part.save_pretrained(folder)

    def encode(self, inputs: Sequence[str], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        import torch

        tokeniser, network = self._load(hardware)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        limit = min(self.max_tokens, tokeniser.model_max_length)
        limit = min(limit, getattr(network.config, "max_position_embeddings", None) or limit)
        texts = [text[: CHARACTERS_A_TOKEN * limit] for text in inputs]
        # A decoder adds no special token, and would be given nothing at all for an empty text.
        ids = [own or [tokeniser.pad_token_id] for own in tokeniser(texts, verbose=False)["input_ids"]]
        cut = np.array([len(own) > limit or text != whole for own, text, whole in zip(ids, texts, inputs, strict=True)])
        for item in np.flatnonzero(cut).tolist():
            ids[item] = tokeniser(texts[item], truncation=True, max_length=limit)["input_ids"]
        by_length = defaultdict(list)
        for item, own in enumerate(ids):
            by_length[min(limit, len(own) + -len(own) % PAD_TO[hardware.kind])].append(item)
        pool = _pooling(self.pooling, network.config.hidden_size) if self.pooling else None

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[np.ndarray]:
            padded = [ids[item] + [tokeniser.pad_token_id] * (length - len(ids[item])) for item in batch]
            mask = torch.arange(length) < torch.tensor([len(ids[item]) for item in batch])[:, None]
            mask = mask.long().to(hardware.device)
            states = network(input_ids=torch.tensor(padded, device=hardware.device), attention_mask=mask)[0]
            if pool:
                pooled = pool({"token_embeddings": states.float(), "attention_mask": mask})["sentence_embedding"]
                return list(pooled[:, None].cpu().numpy())
            tokens = states.float().clamp(-6e4, 6e4).half().cpu().numpy()
            return [rows[: len(ids[item])] for rows, item in zip(tokens, batch, strict=True)]

        outputs: dict[int, np.ndarray] = {}
        for length, items in by_length.items():
            size = max(1, BATCH_TOKENS[hardware.kind] // length)
            outputs.update(zip(items, in_batches(run, items, size), strict=True))
        return Ragged.of([outputs[item] for item in range(len(ids))]), cut

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether the network has a token for any of it."""
        tokeniser = load_tokeniser(self._packed or self.model, self.revision)
        pieces = tokeniser(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        return np.array([bool(text.strip()) for text in tokeniser.batch_decode(pieces, skip_special_tokens=True)])

    def tokens(self, text: str) -> list[str]:
        """The piece of the text behind each row of the output. Special tokens give an empty string."""
        tokeniser = load_tokeniser(self._packed or self.model, self.revision)
        spans = tokeniser(text, return_offsets_mapping=True, verbose=False)["offset_mapping"]
        return [text[start:stop] for start, stop in spans]


def _pooling(mode: str, width: int) -> Any:
    from sentence_transformers.sentence_transformer.modules import Pooling

    return Pooling(width, pooling_mode=mode)
