"""Each autoencoder against multiviewae 1.1.5: an epoch, and the time to reach the same validation objective.

Both sides have the same views, batch size and allocator, and multiply in float32, as the peer must.

`python -m benchmarks.autoencoders` times ours alone at LIAR's shape, with only torch, NumPy, SciPy and scikit-learn.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy import sparse

from benchmarks.peak import operations, share_of_peak
from benchmarks.peer_recipe import RECIPE, validation_objective
from benchmarks.timing import Row, compared, timed
from pipeline.autoencoders.table import AUTOENCODERS, make_autoencoder
from pipeline.autoencoders.training import MIXED_FROM, Trainer
from pipeline.device import detect
from pipeline.matrices import Matrix, dense
from pipeline.store.memory import reusing_memory

TARGETS = {70: 4, 700: 4, 3500: 2.5}
PEER_MODELS = ("jointAAE", "wAAE", "mVAE", "me_mVAE", "DVCCA", "MoPoEVAE", "mvtCAE")
BATCH = 2000
# The peer's MoPoEVAE holds all 127 subsets at once, so a wide one is given smaller batches.
SMALL_BATCH = 200
PEER = Path(__file__).parents[1] / ".venv-peer/bin/python"
# The peer trains at this latent size for the authors' epochs, or until an epoch ends past these seconds.
RACE_LATENT, RACE_SECONDS = 70, 120


def work_name(name: str, latent: int) -> str:
    return f"{name}-{latent} epoch"


def our_step(
    name: str, latent: int, batch: int, views: dict[str, Matrix], precision: str = "auto"
) -> tuple[float, str]:
    model = make_autoencoder(name, latent=latent, **RECIPE | {"batch_size": batch})
    hardware = detect(precision=precision)
    steps = 4 if latent < 1000 else 1
    views = {key: view[: steps * batch] for key, view in views.items()}
    with reusing_memory():
        trainer = Trainer(model, model.started(views), views, hardware)
        trainer.epoch(0)
        seconds = timed(lambda: trainer.epoch(1))[0]
        share = ""
        if name == "jointAAE":
            used = hardware.precision if latent >= MIXED_FROM else "float32"
            share = share_of_peak(operations(lambda: trainer.epoch(2)), seconds, used)
    return seconds / steps, share


def _ask_peer(task: str, cases: list[tuple], **splits: dict[str, Matrix]) -> list:
    """What this function of peer_epochs.py gives for each case."""
    with tempfile.TemporaryDirectory() as folder:
        for split, views in splits.items():
            arrays = {name: dense(view) for name, view in views.items()}
            np.savez(Path(folder, f"{split}.npz"), allow_pickle=False, **arrays)
        command = [str(PEER), "-m", "benchmarks.peer_epochs", task, json.dumps(cases)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr[-3000:])
        return json.loads(Path(folder, "results.json").read_text())


def _seconds_to_reach(
    goal: float, name: str, start: str, views: dict[str, dict[str, Matrix]]
) -> tuple[float, int] | None:
    """With the epochs that it took. None if twice the authors' epochs do not get there."""
    model = make_autoencoder(name, latent=RACE_LATENT, **RECIPE | {"start": start})
    hardware = detect(precision="float32")
    with reusing_memory():
        seconds, trainer = timed(lambda: Trainer(model, model.started(views["train"]), views["train"], hardware))
        for epoch in range(2 * model.epochs):
            if validation_objective(model, trainer.network, views["valid"]) <= goal:
                return seconds, epoch
            seconds += timed(partial(trainer.epoch, epoch))[0]
    return None


def race(views: dict[str, dict[str, Matrix]]) -> Iterator[Row]:
    """The goal is the best that the peer reaches. Neither side's validation is timed."""
    cases = [(name, RACE_LATENT, RACE_SECONDS) for name in PEER_MODELS]
    curves = _ask_peer("curve", cases, train=views["train"], valid=views["valid"])
    for name, curve in zip(PEER_MODELS, curves, strict=True):
        best = int(np.argmin([objective for _, objective in curve]))
        peer, goal = curve[best]
        for start, remark in (("random", ""), ("spectral", "less work: it starts at the principal axes; ")):
            work = f"{name}-{RACE_LATENT} to the peer's objective, from a {start} start"
            if reached := _seconds_to_reach(goal, name, start, views):
                yield compared(
                    work, reached[0], peer, 1, f"{remark}{reached[1]} epochs against {best + 1} to {goal:.4g}"
                )
            else:
                yield Row(work, 0, 1, f"it did not reach {goal:.4g}")


def run(views: dict[str, Matrix]) -> Iterator[Row]:
    items, narrow = next(iter(views.values())).shape[0], []
    first_rows = {name: view[: 2 * BATCH] for name, view in views.items()}
    for latent, target in TARGETS.items():
        cases = [(name, latent, SMALL_BATCH if name == "MoPoEVAE" and latent > 70 else BATCH) for name in PEER_MODELS]
        for (name, _, batch), peer in zip(cases, _ask_peer("step_seconds", cases, train=first_rows), strict=True):
            ours, share = our_step(name, latent, batch, views, "float32")
            note = share if batch == BATCH else f"both at batch size {batch}"
            yield compared(work_name(name, latent), ours * items / batch, peer * items / batch, target, note)
            narrow += [peer / ours] if latent < 1000 else []
    yield Row("Geometric mean at latents 70 and 700", geometric_mean(narrow), 20)


def like_liar(items: int) -> dict[str, Matrix]:
    random = np.random.default_rng(0)
    counts = sparse.random(items, 5110, 0.002, "csr", np.float32, random)
    widths = enumerate((100, 100, 100, 768, 576))
    return {"tfidf": counts, "cv": counts} | {f"dense{n}": random.random((items, size), "f4") for n, size in widths}


if __name__ == "__main__":
    made = like_liar(4 * BATCH)
    for size in TARGETS:
        for model_name in AUTOENCODERS:
            step, of_peak = our_step(model_name, size, BATCH, made)
            print(f"{model_name}-{size}: {step:.3f} s a step of {BATCH:,} on {detect().device}. {of_peak}", flush=True)
