"""One trainer for all the autoencoders."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from pipeline.autoencoders.adam import Adam
from pipeline.autoencoders.batches import Batch, make_batch, moved, size_of
from pipeline.autoencoders.gaussians import Noise
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.starts import Start
from pipeline.device import Hardware
from pipeline.matrices import Matrix

# Below this latent size, casting to bfloat16 costs more than it saves.
MIXED_FROM = 256
# A gain below this share of the objective is about what the last few steps add or take away by chance.
NEGLIGIBLE_GAIN = 1e-3
# On small data an epoch is one step, and Adam pauses for a few of those on its way down.
LEAST_STALLED_STEPS = 5

# For each epoch from 0, the start: `epoch`, `train_loss` and `valid_loss`.
Curve = list[dict[str, float | None]]


@dataclass
class Step:
    noise: Noise
    epoch: int | None = None  # None when validating


class Objective(Protocol):
    latent: int
    start: Start
    epochs: int
    patience: int
    min_gain: float
    batch_size: int
    seed: int

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]: ...

    def learning_rates(self, network: Network) -> dict[Tensor, float]: ...

    def after_step(self, network: Network) -> None: ...


def seeded_noise(seed: int, device: str) -> Noise:
    random = torch.Generator(device).manual_seed(seed)
    return lambda like: torch.randn(like.shape, generator=random, device=like.device, dtype=like.dtype)


class EarlyStopping:
    """Follows the validation objective from the start, and counts the epochs since it last made progress."""

    def __init__(self, start: float, min_gain: float) -> None:
        self.start, self.best, self.min_gain = start, start, min_gain
        self.at_last_progress, self.stalled = start, 0

    def improved(self, loss: float) -> bool:
        """Takes an epoch's objective, and says whether it is the best so far."""
        needed = max(self.min_gain * (self.start - loss), NEGLIGIBLE_GAIN * abs(loss))
        if self.at_last_progress - loss > needed:
            self.at_last_progress, self.stalled = loss, 0
        else:
            self.stalled += 1
        self.best = min(self.best, loss)
        return loss == self.best


class Trainer:
    def __init__(self, model: Objective, network: Network, train: dict[str, Matrix], hardware: Hardware) -> None:
        self.model, self.network, self.hardware = model, network.to(hardware.device), hardware
        self.random = np.random.default_rng(model.seed)
        self.noise = seeded_noise(model.seed, hardware.device)
        self.train, self.batches = train, self._batches(train, shuffled=True)
        self.optimiser = Adam(network, model.learning_rates(network))

    def _batches(self, views: dict[str, Matrix], shuffled: bool) -> list[Batch]:
        size = next(iter(views.values())).shape[0]
        rows = self.random.permutation(size) if shuffled else np.arange(size)
        batches = [make_batch(views, part) for part in np.array_split(rows, -(-size // self.model.batch_size))]
        if self.hardware.holds(sum(part.nbytes for batch in batches for part in batch.values())):
            return [moved(batch, self.hardware.device) for batch in batches]
        return batches

    def _losses(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        with self.hardware.autocast(self.model.latent >= MIXED_FROM):
            return self.model.losses(self.network, moved(batch, self.hardware.device), step)

    def epoch(self, number: int) -> float:
        total = torch.zeros((), device=self.hardware.device)
        for position in self.random.permutation(len(self.batches)):
            terms = self._losses(self.batches[position], Step(self.noise, number))
            (terms["loss"] + terms.get("critic", 0)).backward()
            self.optimiser.step()
            self.model.after_step(self.network)
            total += terms.get("watched", terms["loss"]).detach()
        return float(total) / len(self.batches)

    @torch.no_grad()
    def _validate(self, batches: list[Batch]) -> float:
        """With the same noise each time, so that two epochs differ only by their weights."""
        step, total = Step(seeded_noise(self.model.seed, self.hardware.device)), 0.0
        for batch in batches:
            terms = self._losses(batch, step)
            total += float(terms.get("watched", terms["loss"])) * size_of(batch)
        return total / sum(map(size_of, batches))

    def run(
        self, valid: dict[str, Matrix] | None, keep: Callable[[int], None], on_epoch: Callable[[], object]
    ) -> Curve:
        """Calls `keep` with each epoch whose weights are the ones to use so far, from 0. Returns the curve."""
        held_out = self._batches(valid, shuffled=False) if valid else None
        start = self._validate(held_out) if held_out else None
        curve: Curve = [{"epoch": 0, "train_loss": None, "valid_loss": start}]
        stopping = EarlyStopping(start, self.model.min_gain) if start is not None and self.model.patience else None
        if stopping:
            keep(0)
        patience = max(self.model.patience, math.ceil(LEAST_STALLED_STEPS / len(self.batches)))
        for epoch in range(1, self.model.epochs + 1):
            # The short run from a start on axes only reorders its batches, so each is transposed and moved once.
            if epoch > 1 and self.model.start == "random":
                self.batches = self._batches(self.train, shuffled=True)
            train_loss = self.epoch(epoch - 1)
            loss = self._validate(held_out) if held_out else None
            if not math.isfinite(train_loss + (loss or 0)):
                raise FloatingPointError(f"training diverged in epoch {epoch}: lower training.learning_rate")
            curve.append({"epoch": epoch, "train_loss": train_loss, "valid_loss": loss})
            on_epoch()
            if stopping and loss is not None:
                if stopping.improved(loss):
                    keep(epoch)
                if stopping.stalled >= patience:
                    break
        if not stopping:
            keep(self.model.epochs)
        return curve
