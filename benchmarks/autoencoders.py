"""An epoch of each autoencoder, against multiviewae 1.1.5."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, compared, timed
from pipeline.autoencoders.table import AUTOENCODERS, make_autoencoder
from pipeline.autoencoders.training import Trainer
from pipeline.device import detect
from pipeline.matrices import Matrix, dense
from pipeline.store.memory import reusing_memory

BATCH, LATENT = 2000, 70
PEER = Path(__file__).parents[1] / ".venv-peer/bin/python"


def our_epoch(name: str, latent: int, views: dict[str, Matrix]) -> float:
    model = make_autoencoder(name, latent=latent, start="random", batch_size=BATCH)
    with reusing_memory():
        trainer = Trainer(model, model.started(views), views, detect())
        batches, trainer.batches = trainer.batches, trainer.batches[:1]
        trainer.epoch(0)
        trainer.batches = batches
        return timed(lambda: trainer.epoch(1))[0]


def peer_epochs(cases: list[tuple[str, int]], views: dict[str, Matrix]) -> list[float]:
    """Scaled up from one timed step, which leaves out the peer's data loading."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "views.npz"), *(dense(view[: 2 * BATCH]) for view in views.values()))
        script, names = Path(__file__).with_name("peer_epochs.py"), [f"{name}:{latent}" for name, latent in cases]
        command = [str(PEER), "-P", str(script), "views.npz", *names]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        found = json.loads(Path(folder, "seconds.json").read_text())
    steps = next(iter(views.values())).shape[0] / BATCH
    return [steps * seconds for seconds in found.values()]


def run(views: dict[str, Matrix]) -> Iterator[Row]:
    cases = [(name, LATENT) for name in AUTOENCODERS]
    for (name, latent), peer in zip(cases, peer_epochs(cases, views), strict=True):
        yield compared(f"{name}-{latent} epoch", our_epoch(name, latent, views), peer, 4)
