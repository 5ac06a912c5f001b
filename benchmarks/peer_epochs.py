"""Times multiviewae's training. It runs in the peer's environment, in a folder with train.npz and perhaps valid.npz.

python -m benchmarks.peer_epochs TASK CASES_AS_JSON
"""

import gc
import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import multiviewae
import numpy as np

from benchmarks.peer_losses import shared_weights
from benchmarks.peer_recipe import RECIPE, validation_objective
from pipeline.autoencoders.table import make_autoencoder
from pipeline.store.memory import reusing_memory

# A first step that takes longer than this is not warm-up, and is used as it is.
LONG = 5


class TimedError(Exception):
    pass


def _new_peer(name: str, latent: int, views: dict[str, np.ndarray]) -> Any:
    gc.collect()
    peer = getattr(multiviewae, name)(input_dim=[view.shape[1] for view in views.values()], z_dim=latent)
    peer.cfg.datamodule.is_validate = False
    return peer


def step_seconds(name: str, latent: int, batch: int) -> float:
    """Without its data loading."""
    steps, views = list[float](), dict(np.load("train.npz"))

    def start(*_: Any) -> None:
        steps.append(time.perf_counter())

    def end(*_: Any) -> None:
        steps[-1] = time.perf_counter() - steps[-1]
        if len(steps) == 2 or steps[0] > LONG:
            raise TimedError

    peer = _new_peer(name, latent, views)
    peer.on_train_batch_start, peer.on_train_batch_end = start, end
    with suppress(TimedError):
        peer.fit(*views.values(), max_epochs=1, batch_size=batch)
    return min(steps)


def curve(name: str, latent: int, most_seconds: float) -> list[tuple[float, float]]:
    """For each epoch, the seconds of its steps and the earlier ones, and the validation objective."""
    train, valid = dict(np.load("train.npz")), dict(np.load("valid.npz"))
    peer, model = _new_peer(name, latent, train), make_autoencoder(name, latent=latent, **RECIPE)
    network, points, marks = model.started(train), list[tuple[float, float]](), list[float]()

    def mark(*_: Any) -> None:
        marks.append(time.perf_counter())

    def judge() -> None:
        for ours, theirs in shared_weights(network, peer):
            ours.detach().copy_(theirs.detach())
        points.append((sum(marks[1::2]) - sum(marks[::2]), validation_objective(model, network, valid)))
        if points[-1][0] > most_seconds:
            raise TimedError

    peer.on_train_batch_start, peer.on_train_batch_end, peer.on_train_epoch_end = mark, mark, judge
    with suppress(TimedError):
        peer.fit(*train.values(), max_epochs=model.epochs, batch_size=model.batch_size)
    return points


if __name__ == "__main__":
    task: Any = {"step_seconds": step_seconds, "curve": curve}[sys.argv[1]]
    with reusing_memory():
        Path("results.json").write_text(json.dumps([task(*case) for case in json.loads(sys.argv[2])]))
