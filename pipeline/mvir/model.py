"""MViR as an estimator: training, predicting, and what it looked at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict, get_args

import numpy as np
import torch
from scipy.special import log_softmax
from torch.nn.functional import nll_loss

from pipeline.device import Hardware
from pipeline.fitted import Fitted, State
from pipeline.mvir.adabelief import AdaBelief
from pipeline.mvir.network import Ablation, Network
from pipeline.mvir.posts import Batcher, Posts

PREDICT_BATCH = 64
# Training items that set each channel's centre and scale.
SAMPLE = 256
TEMPERATURES = np.geomspace(1, 10, 9)
# Scales the last layer of a network that corrects a prior, so that it starts at that prior.
CORRECTION_START = 0.01
# Settings that detectors of format 1 hold under another name.
FORMAT_1_NAMES = {"alarm": "deciding_class"}


class Shapes(TypedDict):
    token_channels: int
    regions: int
    region_channels: int


class Epoch(TypedDict):
    epoch: int
    train_loss: float
    valid_loss: float | None


@dataclass(kw_only=True, eq=False, repr=False)
class MViR(Fitted):
    """Classifies a post from its tokens and several views of its images. The usual settings are in params.yaml.

    Args:
        classes: How many classes there are.
        deciding_class: The class that one sure cue can call (Eq. 11), or None to average the cues.
        views: How many weighted means of the regions are taken, and how many cues are made of them.
        width: The size of every token, region, view and cue. A multiple of `heads`.
        heads: Attention heads in a fusion layer.
        layers: Fusion layers.
        dropout: The share of activations that training drops.
        standardise: Whether each channel of the inputs is centred and scaled, as in a sample of the training rows.
        epochs: The most passes over the training rows.
        patience: Training stops after this many epochs with no gain on validation. With 0 it never stops early.
        batch_size: Posts in a step.
        learning_rate: AdaBelief's.
        without: The module that an ablation removes.
        seed: For the start, the order of the rows and dropout.
    """

    classes: int
    deciding_class: int | None
    views: int
    width: int
    heads: int
    layers: int
    dropout: float
    standardise: bool
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    without: Ablation | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("classes", "views", "width", "heads", "layers", "epochs", "batch_size", "learning_rate"):
            self._require(name, getattr(self, name) > 0, "above 0")
        self._require("patience", self.patience >= 0, "0 or more")
        self._require("dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        self._require("width", self.width % self.heads == 0, f"a multiple of heads ({self.heads})")
        for name, allowed in (("deciding_class", range(self.classes)), ("without", get_args(Ablation))):
            self._require(name, getattr(self, name) in (None, *allowed), f"None or one of {list(allowed)}")

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise ValueError(f"MViR's {name} is {getattr(self, name)!r}. It must be {expected}.")

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = {FORMAT_1_NAMES.get(name, name): value for name, value in state["settings"].items()}
        return super().from_state(state | {"settings": settings})

    def _new_network(self) -> Network:
        names = ("classes", "deciding_class", "views", "width", "heads", "layers", "dropout", "without")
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
        self.shapes_: Shapes = {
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
            network.decision.logits.weight.data.mul_(CORRECTION_START)
            network.decision.logits.bias.data.zero_()
        optimiser = AdaBelief(network, self.learning_rate)
        self.curve_: list[Epoch] = []
        best_loss = math.inf
        for epoch in range(1, self.epochs + 1):
            order = random.permutation(len(rows))
            loss = self._epoch(network, optimiser, batcher, rows[order], labels[order], prior, hardware)
            if not math.isfinite(loss):
                raise FloatingPointError(f"MViR diverged in epoch {epoch}: lower mvir.learning_rate")
            valid_loss = (
                _tempered_loss(_predict(network, batcher, valid[0], prior, hardware), valid[1]) if valid else None
            )
            self.curve_.append({"epoch": epoch, "train_loss": loss, "valid_loss": valid_loss})
            on_epoch()
            if valid_loss is None or valid_loss < best_loss:
                best_loss, self.epoch_ = valid_loss or 0, epoch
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
                output = network(batcher(rows[part]), None if priors is None else priors[part])
            loss = nll_loss(output.log_probabilities, targets[part])  # Eq. 12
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
        output = self._network.cpu()(Batcher(posts, Hardware())(np.array([row])))
        views = output.view_weights[0, output.cue[0]]
        views = views / views.sum()
        regions = (views @ output.region_weights[0]).reshape(-1, self.shapes_["regions"]).numpy()
        return regions, None if output.attention is None else (views @ output.attention[0].mean(dim=1)).numpy()


def _tempered_loss(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The log loss at its best temperature. MViR grows too sure of itself while it is still getting more
    items right, so the plain loss would choose the first epoch."""
    tempered = (log_softmax(log_probabilities / temperature, axis=1) for temperature in TEMPERATURES)
    return min(-float(scores[np.arange(len(labels)), labels].mean()) for scores in tempered)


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
