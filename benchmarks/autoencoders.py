"""An epoch of each autoencoder, against multiviewae 1.1.5.

`python -m benchmarks.autoencoders` times ours alone at LIAR's shape, with only torch, NumPy, SciPy and scikit-learn.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy import sparse

from benchmarks.peak import operations, share_of_peak
from benchmarks.peer_recipe import RECIPE
from benchmarks.timing import Row, compared, timed
from pipeline.autoencoders.table import AUTOENCODERS, make_autoencoder
from pipeline.autoencoders.training import MIXED_FROM, Trainer
from pipeline.device import detect
from pipeline.matrices import Matrix, dense
from pipeline.store.memory import reusing_memory

TARGETS = {70: 4, 700: 4, 3500: 2.5}
BATCH = 2000
# The peer's MoPoEVAE holds all 127 subsets at once, so a wide one is given smaller batches.
SMALL_BATCH = 200
PEER = Path(__file__).parents[1] / ".venv-peer/bin/python"


def work_name(name: str, latent: int) -> str:
    return f"{name}-{latent} epoch"


def our_step(name: str, latent: int, batch: int, views: dict[str, Matrix]) -> tuple[float, str]:
    model, hardware = make_autoencoder(name, latent=latent, **RECIPE | {"batch_size": batch}), detect()
    steps = 4 if latent < 1000 else 1
    views = {key: view[: steps * batch] for key, view in views.items()}
    with reusing_memory():
        trainer = Trainer(model, model.started(views), views, hardware)
        trainer.epoch(0)
        seconds = timed(lambda: trainer.epoch(1))[0]
        share = ""
        if name == "jointAAE":
            precision = hardware.precision if latent >= MIXED_FROM else "float32"
            share = share_of_peak(operations(lambda: trainer.epoch(2)), seconds, precision)
    return seconds / steps, share


def peer_steps(cases: list[tuple[str, int, int]], views: dict[str, Matrix]) -> list[float]:
    """They leave out the peer's data loading."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "views.npz"), *(dense(view[: 2 * BATCH]) for view in views.values()))
        command = [str(PEER), "-P", str(Path(__file__).with_name("peer_epochs.py")), "views.npz", json.dumps(cases)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "seconds.json").read_text())


def run(views: dict[str, Matrix]) -> Iterator[Row]:
    items, narrow = next(iter(views.values())).shape[0], []
    for latent, target in TARGETS.items():
        cases = [(name, latent, SMALL_BATCH if name == "MoPoEVAE" and latent > 70 else BATCH) for name in AUTOENCODERS]
        for (name, _, batch), peer in zip(cases, peer_steps(cases, views), strict=True):
            ours, share = our_step(name, latent, batch, views)
            note = share if batch == BATCH else f"both at batch size {batch}"
            yield compared(work_name(name, latent), ours * items / batch, peer * items / batch, target, note)
            narrow += [peer / ours] if latent < 1000 else []
    yield Row("Geometric mean at latents 70 and 700", geometric_mean(narrow), 20)


def _like_liar(items: int) -> dict[str, Matrix]:
    random = np.random.default_rng(0)
    counts = sparse.random(items, 5110, 0.002, "csr", np.float32, random)
    widths = enumerate((100, 100, 100, 768, 576))
    return {"tfidf": counts, "cv": counts} | {f"dense{n}": random.random((items, size), "f4") for n, size in widths}


if __name__ == "__main__":
    made = _like_liar(4 * BATCH)
    for size in TARGETS:
        for model_name in AUTOENCODERS:
            step, of_peak = our_step(model_name, size, BATCH, made)
            print(f"{model_name}-{size}: {step:.3f} s a step of {BATCH:,} on {detect().device}. {of_peak}", flush=True)
