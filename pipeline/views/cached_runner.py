"""Runs a backbone through the cache and the executor, for the feature store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.device import Hardware
from pipeline.executor import Executor
from pipeline.matrices import Ragged
from pipeline.progress import progress
from pipeline.store.fingerprint import fingerprint
from pipeline.store.shards import ShardStore
from pipeline.store.units import Unit
from pipeline.views.backbone import Backbone
from pipeline.views.runners import content, input_key


def encode_shard(backbone: Backbone, inputs: list[Any], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
    return backbone.encode(inputs, hardware)


@dataclass
class CachedRunner:
    executor: Executor

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]:
        hardware = self.executor.hardware
        store = ShardStore(self.executor.work / "backbones" / fingerprint([backbone, hardware]))
        keys = list(map(input_key, inputs))
        missing = {key: item for key, item in zip(keys, inputs, strict=True) if key not in store}
        costs = {key: backbone.cost(item) for key, item in missing.items()}
        shards = list(_shards(costs, backbone.shard_cost * (16 if hardware.kind == "cuda" else 1)))
        units = (
            Unit(
                encode_shard,
                {
                    "backbone": backbone,
                    "inputs": [content(missing[key]) for key in shard],
                    "hardware": hardware,
                },
            )
            for shard in shards
        )
        if shards:
            print(f"Running {backbone.model} on {len(missing):,} new inputs.", flush=True)
            with progress(backbone.model, len(shards), "shard") as bar:
                for position, (output, cut) in self.executor.compute(units):
                    store.add(shards[position], output, cut)
                    bar.update()
        return store.read(keys)


def _shards(costs: dict[str, int], budget: int) -> Iterator[list[str]]:
    """Inputs of similar length go together, because those of equal length share a batch."""
    shard, spent = list[str](), 0
    for key in sorted(costs, key=lambda key: (costs[key], key)):
        shard.append(key)
        spent += costs[key]
        if spent >= budget:
            yield shard
            shard, spent = [], 0
    if shard:
        yield shard
