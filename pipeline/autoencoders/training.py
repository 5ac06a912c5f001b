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
from pipeline.device import Hardware
from pipeline.matrices import Matrix

# Below this latent size, casting to bfloat16 costs more than it saves.
MIXED_FROM = 256

# For each epoch from 0, the start: `epoch`, `train_loss` and `valid_loss`.
Curve = list[dict[str, float | None]]


@dataclass
class Step:
    noise: Noise
    epoch: int | None = None  # None when validating


class Objective(Protocol):
    latent: int
    epochs: int
    patience: int
    min_gain: float
    batch_size: int
    learning_rate: float
    seed: int

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]: ...

    def after_step(self, network: Network) -> None: ...


def seeded_noise(seed: int, device: str) -> Noise:
    random = torch.Generator(device).manual_seed(seed)
    return lambda like: torch.randn(like.shape, generator=random, device=like.device, dtype=like.dtype)


class Trainer:
    def __init__(self, model: Objective, network: Network, train: dict[str, Matrix], hardware: Hardware) -> None:
        self.model, self.network, self.hardware = model, network.to(hardware.device), hardware
        self.random = np.random.default_rng(model.seed)
        self.noise = seeded_noise(model.seed, hardware.device)
        # Batches are drawn once, so each is transposed and sent to the device once. Their order changes.
        self.batches = self._batches(train, shuffled=True)
        self.optimiser = Adam(network, model.learning_rate)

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
        """Calls `keep` with each epoch whose weights are the ones to use so far. Returns the curve."""
        held_out = self._batches(valid, shuffled=False) if valid else None
        first = best = self._validate(held_out) if held_out else None
        curve: Curve = [{"epoch": 0, "train_loss": None, "valid_loss": first}]
        stops, stalled = bool(held_out and self.model.patience), 0
        for epoch in range(1, self.model.epochs + 1):
            train_loss = self.epoch(epoch - 1)
            if not math.isfinite(train_loss):
                raise FloatingPointError(f"training diverged in epoch {epoch}: lower training.learning_rate")
            loss = self._validate(held_out) if held_out else None
            curve.append({"epoch": epoch, "train_loss": train_loss, "valid_loss": loss})
            on_epoch()
            if stops and loss is not None and best is not None and first is not None:
                stalled = 0 if best - loss > self.model.min_gain * max(first - loss, 0) else stalled + 1
                # The start itself is never kept: every model has trained on its own objective.
                if epoch == 1 or loss < best:
                    best = loss
                    keep(epoch)
                if stalled >= self.model.patience:
                    break
        if not stops:
            keep(self.model.epochs)
        return curve
