"""The unit that trains an autoencoder."""

from typing import TypedDict

import numpy as np
from sklearn.base import clone

from pipeline.autoencoders.autoencoder import Autoencoder, Views
from pipeline.autoencoders.spectral import Axes
from pipeline.autoencoders.training import Curve
from pipeline.device import Hardware
from pipeline.fitted import State
from pipeline.progress import progress
from pipeline.store.memory import spare_memory

# Columns times latent units from which the gaps that reused memory leaves would run to gigabytes.
HUGE = 50_000_000


class Trained(TypedDict):
    latents: dict[str, np.ndarray]  # by split
    curve: Curve
    epoch: int  # the one whose weights were kept
    model: State | None


def fit_autoencoder(
    model: Autoencoder, views: dict[str, Views], names: list[str], axes: Axes | None, hardware: Hardware, keep: bool
) -> Trained:
    """Each split's latents. With `keep`, the fitted model too."""
    chosen = {split: {name: views[split][name] for name in names} for split in views}
    model = clone(model)
    if model.latent * sum(view.shape[1] for view in chosen["train"].values()) >= HUGE:
        spare_memory()
    with progress(f"{type(model).__name__}-{model.latent}", model.epochs, "epoch") as bar:
        model.fit(chosen["train"], valid=chosen["valid"], axes=axes, hardware=hardware, on_epoch=bar.update)
    latents = {split: model.transform(part) for split, part in chosen.items()}
    return {"latents": latents, "curve": model.curve_, "epoch": model.epoch_, "model": model.state() if keep else None}
