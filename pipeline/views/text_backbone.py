"""Any encoder or decoder on the hub, giving its tokens at one layer, or the pools of several layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pipeline.device import Hardware
from pipeline.matrices import Ragged
from pipeline.views.backbone import Backbone
from pipeline.views.batching import by_length, in_float16
from pipeline.views.hub import CHARACTERS_A_TOKEN, from_files, load_network, load_tokeniser
from pipeline.views.layers import lower_layers

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Texts are batched by padded length, and that depends on the text alone: so its output does not
# depend on its neighbours, and a CPU spends nothing on padding.
PAD_TO = {"cpu": 1, "cuda": 16}


@dataclass(frozen=True, kw_only=True)
class TextBackbone(Backbone):
    max_tokens: int
    prompt: str = ""  # put before every text
    # With no pooling, an item's rows are its tokens after `layer`, counting from 1. None is the last.
    layer: int | None = None
    # With pooling, it has one row: the pools of this many evenly spaced layers, side by side, ending at the last.
    pooling: tuple[str, ...] = ()
    pooled_layers: int = 1
    pools_prompt: bool = True
    # Layers whose tokens are wanted too, and that a pass for the pools goes through anyway.
    _token_layers: tuple[int | None, ...] = field(default=(), compare=False)

    shard_cost: ClassVar[int] = 120_000

    def cost(self, item: str) -> int:
        return min(len(item.encode()), 4 * self.max_tokens) + 8

    @property
    def tokeniser(self) -> PreTrainedTokenizerBase:
        return load_tokeniser(self._packed or self.model, self.revision)

    def network(self, hardware: Hardware) -> PreTrainedModel:
        return load_network(self._packed or self.model, self.revision, hardware)

    def pack(self, folder: Path) -> None:
        self.tokeniser.save_pretrained(folder)
        self.network(Hardware()).save_pretrained(folder)

    def tokens_at(self, layer: int | None) -> TextBackbone:
        """The same network and reading of the text, giving tokens."""
        return replace(self, layer=layer, pooling=(), pooled_layers=1, pools_prompt=True, _token_layers=())

    @property
    def outputs(self) -> list[TextBackbone]:
        return [self, *map(self.tokens_at, self._token_layers)]

    def output_bytes(self, inputs: Sequence[str]) -> int:
        """At most. The network is not loaded, since it may be run on another machine."""
        from transformers import AutoConfig

        width = from_files(AutoConfig, self._packed or self.model, self.revision).hidden_size
        if self.pooling:
            return 4 * width * len(self.pooling) * self.pooled_layers * len(inputs)
        limit = min(self.max_tokens, self.tokeniser.model_max_length)
        parts = (inputs[start : start + 1000] for start in range(0, len(inputs), 1000))
        return 2 * width * sum(len(ids) for part in parts for ids in self._ids(part, limit)[0])

    def _limit(self, network: PreTrainedModel) -> int:
        """The most tokens that are read. XLNet has no limit, which it writes as -1."""
        positions = getattr(network.config, "max_position_embeddings", None) or -1
        table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
        # RoBERTa and its kin number their positions from the one after the padding's.
        if (padding := getattr(table, "padding_idx", None)) is not None:
            positions -= padding + 1
        return min(limit for limit in (self.max_tokens, self.tokeniser.model_max_length, positions) if limit > 0)

    def _ids(self, inputs: Sequence[str], limit: int) -> tuple[list[list[int]], np.ndarray]:
        """Each text's token numbers, and whether it was cut short."""
        tokeniser = self.tokeniser
        texts = [self.prompt + text[: CHARACTERS_A_TOKEN * limit] for text in inputs]
        # A decoder adds no special token, and would be given nothing at all for an empty text.
        ids = [found or [tokeniser.pad_token_id] for found in tokeniser(texts, verbose=False)["input_ids"]]
        cut = [
            len(found) > limit or len(text) > CHARACTERS_A_TOKEN * limit
            for found, text in zip(ids, inputs, strict=True)
        ]
        for item in np.flatnonzero(cut).tolist():
            ids[item] = tokeniser(texts[item], truncation=True, max_length=limit)["input_ids"]
        return ids, np.array(cut)

    def encode(self, inputs: Sequence[str], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        return replace(self, _token_layers=()).encode_outputs(inputs, hardware)[0]

    def encode_outputs(self, inputs: Sequence[str], hardware: Hardware) -> list[tuple[Ragged, np.ndarray]]:
        import torch

        network = self.network(hardware)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        limit = self._limit(network)
        ids, cut = self._ids(inputs, limit)
        padded_lengths = np.array([min(limit, len(found) + -len(found) % PAD_TO[hardware.kind]) for found in ids])
        if self.layer is not None:
            network = lower_layers(network, self.layer)
        every_layer = self.pooled_layers > 1 or bool(self._token_layers)

        @torch.inference_mode()
        def run(batch: Sequence[int]) -> list[tuple[np.ndarray, ...]]:
            lengths, length = [len(ids[item]) for item in batch], int(padded_lengths[batch[0]])
            padded = [ids[item] + [self.tokeniser.pad_token_id] * (length - len(ids[item])) for item in batch]
            mask = (torch.arange(length) < torch.tensor(lengths)[:, None]).long().to(hardware.device)
            given = network(
                input_ids=torch.tensor(padded, device=hardware.device),
                attention_mask=mask,
                output_hidden_states=every_layer,
            )
            # The embeddings, and then each layer's output.
            states = [*given.hidden_states[:-1], given[0]] if every_layer else [given[0]]
            first = self._pools(states, mask) if self.pooling else _tokens(states[-1], lengths)
            others = (_tokens(states[layer or -1], lengths) for layer in self._token_layers)
            return list(zip(first, *others, strict=True))

        rows = by_length(run, padded_lengths, hardware.kind)
        return [(Ragged.of(output), cut) for output in zip(*rows, strict=True)]

    def _pools(self, states: Sequence[Tensor], mask: Tensor) -> list[np.ndarray]:
        import torch
        from sentence_transformers.sentence_transformer.modules import Pooling

        pool = Pooling(states[-1].shape[-1], pooling_mode=self.pooling, include_prompt=self.pools_prompt)
        features = {"attention_mask": mask}
        if self.prompt and not self.pools_prompt:
            ids = self.tokeniser(self.prompt)["input_ids"]
            features["prompt_length"] = len(ids) - (ids[-1] in self.tokeniser.all_special_ids)  # type: ignore[assignment]
        pools = [
            pool(features | {"token_embeddings": states[layer][:, : mask.shape[1]].float()})["sentence_embedding"]
            for layer in evenly_spaced(len(states) - 1, self.pooled_layers)
        ]
        return list(torch.cat(pools, dim=1)[:, None].cpu().numpy())

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether the network has a token for any of it."""
        pieces = self.tokeniser(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        return np.array([bool(text.strip()) for text in self.tokeniser.batch_decode(pieces, skip_special_tokens=True)])

    def tokens(self, text: str) -> list[str]:
        """The piece of the text behind each row of the output. Special tokens and the prompt give an empty string."""
        spans = self.tokeniser(self.prompt + text, return_offsets_mapping=True, verbose=False)["offset_mapping"]
        return [text[max(start - len(self.prompt), 0) : max(stop - len(self.prompt), 0)] for start, stop in spans]


def evenly_spaced(depth: int, count: int) -> list[int]:
    """Up to `count` of the layers 1 to `depth`, ending at the last."""
    return sorted({-(-depth * step // count) for step in range(1, count + 1)})


def _tokens(states: Tensor, lengths: Sequence[int]) -> list[np.ndarray]:
    return [rows[:length] for rows, length in zip(in_float16(states), lengths, strict=True)]
