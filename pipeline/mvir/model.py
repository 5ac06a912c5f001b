"""MViR as an estimator: training, predicting, and what it looked at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.special import log_softmax
from torch.nn.functional import nll_loss

from pipeline.device import Hardware
from pipeline.fitted import Fitted
from pipeline.mvir.adabelief import AdaBelief
from pipeline.mvir.network import Network
from pipeline.mvir.posts import Batcher, Posts

PREDICT_BATCH = 64
# Training items that set each channel's centre and scale.
SAMPLE = 256
TEMPERATURES = np.geomspace(1, 10, 9)


@dataclass(kw_only=True, eq=False, repr=False)
class MViR(Fitted):
    """`alarm` is the class that one sure view can call (Eq. 11), or None to average the views."""

    classes: int = 2
    alarm: int | None = 0
    views: int = 8
    width: int = 256
    heads: int = 4
    layers: int = 3
    dropout: float = 0.5
    standardise: bool = True
    without: str | None = None
    epochs: int = 20
    patience: int = 3
    batch_size: int = 32
    learning_rate: float = 1e-4
    seed: int = 0

    def _new_network(self) -> Network:
        names = ("classes", "alarm", "views", "width", "heads", "layers", "dropout", "without")
        return Network(**self.shapes_, **{name: getattr(self, name) for name in names})

    def fit(
        self,
        posts: Posts,
        rows: np.ndarray,
        labels: np.ndarray,
        *,
        valid: tuple[np.ndarray, np.ndarray] | None = None,
        prior: np.ndarray | None = None,
        hardware: Hardware | None = None,
        on_epoch: Callable[[], object] = lambda: None,
    ) -> Self:
        """Trains on `rows`. With `valid` rows and labels, the epoch with the least loss on them is kept.

        `prior` holds another model's log-probabilities for every post. MViR then learns only what that one misses.
        """
        hardware = hardware or Hardware()
        batcher, random = Batcher(posts, hardware), np.random.default_rng(self.seed)
        self.shapes_: dict[str, Any] = {
            "token_channels": batcher.tokens.shape[1],
            "regions": batcher.regions.shape[1],
            "region_channels": batcher.regions.shape[2],
        }
        torch.manual_seed(self.seed)
        network = self._new_network().to(hardware.device)
        if self.standardise:
            sample = batcher(random.permutation(rows)[:SAMPLE])
            network.project_tokens.standardise(sample.tokens)
            network.project_regions.standardise(sample.regions)
        if prior is not None:
            network.decision.logits.weight.data.mul_(0.01)
            network.decision.logits.bias.data.zero_()
        optimiser = AdaBelief(network, self.learning_rate)
        self.curve_: list[dict[str, Any]] = []
        least = math.inf
        for epoch in range(1, self.epochs + 1):
            order = random.permutation(len(rows))
            loss = self._epoch(network, optimiser, batcher, rows[order], labels[order], prior, hardware)
            if not math.isfinite(loss):
                raise FloatingPointError(f"MViR diverged in epoch {epoch}: lower mvir.learning_rate")
            held_out = (
                _tempered_loss(_predict(network, batcher, valid[0], prior, hardware), valid[1]) if valid else None
            )
            self.curve_.append({"epoch": epoch, "train_loss": loss, "valid_loss": held_out})
            on_epoch()
            if held_out is None or held_out < least:
                least, self.epoch_ = held_out or 0, epoch
                self.weights_ = {name: part.to("cpu", copy=True).numpy() for name, part in network.state_dict().items()}
            elif self.patience and epoch - self.epoch_ >= self.patience:
                break
        self.__dict__.pop("_network", None)
        return self

    def _epoch(
        self,
        network: Network,
        optimiser: AdaBelief,
        batcher: Batcher,
        rows: np.ndarray,
        labels: np.ndarray,
        prior: np.ndarray | None,
        hardware: Hardware,
    ) -> float:
        network.train()
        targets, priors = torch.tensor(labels, device=hardware.device), _priors(prior, rows, hardware)
        total = torch.zeros((), device=hardware.device)
        for start in range(0, len(rows), self.batch_size):
            part = slice(start, start + self.batch_size)
            with hardware.autocast():
                verdict = network(batcher(rows[part]), None if priors is None else priors[part])
            loss = nll_loss(verdict.log_probabilities, targets[part])  # Eq. 12
            loss.backward()
            optimiser.step()
            total += loss.detach() * len(rows[part])
        return float(total) / len(rows)

    @cached_property
    def _network(self) -> Network:
        with torch.device("meta"):
            network = self._new_network()
        network.load_state_dict({name: torch.as_tensor(part) for name, part in self.weights_.items()}, assign=True)
        return network.eval()

    def log_probabilities(
        self, posts: Posts, rows: np.ndarray, prior: np.ndarray | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """In single precision, so that the result is the same on any machine and in any batch."""
        hardware = Hardware(device)
        return _predict(self._network.to(device), Batcher(posts, hardware), rows, prior, hardware)

    @torch.no_grad()
    def attention(self, posts: Posts, row: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The weight that the deciding cue gave to each region (images, r) and to each token."""
        verdict = self._network.cpu()(Batcher(posts, Hardware())(np.array([row])))
        views = verdict.view_weights[0, verdict.cue[0]]
        views = views / views.sum()
        regions = (views @ verdict.region_weights[0]).reshape(-1, self.shapes_["regions"]).numpy()
        return regions, None if verdict.attention is None else (views @ verdict.attention[0].mean(dim=1)).numpy()


def _tempered_loss(logs: np.ndarray, labels: np.ndarray) -> float:
    """The log loss at its best temperature. MViR grows too sure of itself while it is still getting more
    items right, so the plain loss would choose the first epoch."""
    return min(-float(log_softmax(logs / heat, axis=1)[np.arange(len(logs)), labels].mean()) for heat in TEMPERATURES)


def _priors(prior: np.ndarray | None, rows: np.ndarray, hardware: Hardware) -> torch.Tensor | None:
    return None if prior is None else torch.tensor(prior[rows], dtype=torch.float32, device=hardware.device)


@torch.no_grad()
def _predict(
    network: Network, batcher: Batcher, rows: np.ndarray, prior: np.ndarray | None, hardware: Hardware
) -> np.ndarray:
    network.eval()
    with hardware.autocast():
        parts = [
            network(batcher(part), _priors(prior, part, hardware)).log_probabilities
            for part in np.split(rows, range(PREDICT_BATCH, len(rows), PREDICT_BATCH))
        ]
    return torch.cat(parts).cpu().numpy().astype(np.float64)
