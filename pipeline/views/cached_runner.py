"""Runs a backbone through the cache and the executor, for the feature store."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.executor import Executor
from pipeline.matrices import Ragged
from pipeline.progress import progress
from pipeline.store.fingerprint import fingerprint
from pipeline.store.shards import ShardStore
from pipeline.store.units import Unit
from pipeline.views.backbone import Backbone
from pipeline.views.runners import content, input_key
from pipeline.wording import counted


def encode_shard(backbone: Backbone, inputs: list[Any], hardware: Hardware) -> list[tuple[Ragged, np.ndarray]]:
    return backbone.encode_outputs(inputs, hardware)


@dataclass
class CachedRunner:
    executor: Executor

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]:
        hardware = self.executor.hardware
        folder = self.executor.work / "backbones"
        keys = list(map(input_key, inputs))
        own, *others = (folder / fingerprint([output, hardware]) for output in backbone.outputs)
        # The pass's other outputs are only written here.
        stores = [ShardStore(own, wanted=set(keys)), *(ShardStore(other, wanted=set()) for other in others)]
        missing = {key: item for key, item in zip(keys, inputs, strict=True) if key not in stores[0]}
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
            _require_room(backbone, list(missing.values()), inputs, self.executor.work)
            print(f"Running {backbone.model} on {counted(len(missing), 'new input')}.", flush=True)
            with progress(backbone.model, len(shards), "shard") as bar:
                for position, outputs in self.executor.compute(units):
                    for store, (output, cut) in zip(stores, outputs, strict=True):
                        store.add(shards[position], output, cut)
                    bar.update()
        return stores[0].read(keys)


def _require_room(backbone: Backbone, missing: Sequence[Any], inputs: Sequence[Any], work: Path) -> None:
    """The new output is kept in shards, and then all of it is copied into one file to be read."""
    needed = sum(output.output_bytes(missing) + output.output_bytes(inputs) for output in backbone.outputs)
    work.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(work).free):
        raise UserError(
            f"The output of {backbone.model} needs {tqdm.format_sizeof(needed, 'B')} in {work}, and the disk has "
            f"{tqdm.format_sizeof(free, 'B')} free. Free some space, set VERIVIEW_WORK to a folder on a larger disk, "
            "lower max_tokens, or switch tuning off."
        )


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
