"""MViR as an estimator: training, predicting, and what it looked at."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypedDict, get_args

import numpy as np
import torch
from scipy.special import log_softmax

from pipeline.device import Hardware
from pipeline.fitted import Fitted, State
from pipeline.mvir.diversity import overlap
from pipeline.mvir.network import Ablation, Network, Output
from pipeline.mvir.posts import Batcher, Posts
from pipeline.mvir.start import initialise
from pipeline.mvir.tops import Tops

PREDICT_BATCH = 64
# Training items that set each channel's centre and scale, and the scale of the views' scores.
SAMPLE = 256
TEMPERATURES = np.geomspace(1, 10, 9)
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
        diversity: The weight of the term that makes the views share out an image. With 0, the loss is the paper's.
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
    diversity: float = 0
    without: Ablation | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._loaded: Network | None = None
        for name in ("classes", "views", "width", "heads", "layers", "epochs", "batch_size", "learning_rate"):
            self._require(name, getattr(self, name) > 0, "above 0")
        for name in ("patience", "diversity"):
            self._require(name, getattr(self, name) >= 0, "0 or more")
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

    def _new_network(self, tops: Tops) -> Network:
        names = ("classes", "deciding_class", "views", "width", "heads", "layers", "dropout", "without")
        return Network(tops=tops, **self.shapes_, **{name: getattr(self, name) for name in names})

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
        # Imported here, because scoring needs no optimiser.
        from pipeline.mvir.training import Trainer

        batcher, random = Batcher(posts, hardware or Hardware(), prior), np.random.default_rng(self.seed)
        network = self._started(batcher, random.permutation(rows))
        trainer = Trainer(
            network, batcher, batch_size=self.batch_size, learning_rate=self.learning_rate, diversity=self.diversity
        )
        self.curve_: list[Epoch] = []
        best_loss = math.inf
        for epoch in range(1, self.epochs + 1):
            order = random.permutation(len(rows))
            loss = trainer.epoch(rows[order], labels[order])
            if not math.isfinite(loss):
                raise FloatingPointError(f"MViR diverged in epoch {epoch}: lower mvir.learning_rate")
            valid_loss = _tempered_loss(_predict(trainer.averaged, batcher, valid[0]), valid[1]) if valid else None
            self.curve_.append({"epoch": epoch, "train_loss": loss, "valid_loss": valid_loss})
            on_epoch()
            if valid_loss is None or valid_loss < best_loss:
                best_loss, self.epoch_ = valid_loss or 0, epoch
                weights = trainer.averaged.state_dict()
                self.weights_ = {name: part.to("cpu", copy=True).numpy() for name, part in weights.items()}
            elif self.patience and epoch - self.epoch_ >= self.patience:
                break
        self._loaded = None
        return self

    @torch.no_grad()
    def _started(self, batcher: Batcher, rows: np.ndarray) -> Network:
        posts, device = batcher.posts, batcher.hardware.device
        tops = Tops(posts.text_top, posts.image_top).to(device)
        # Items with an image come first, since they may be few.
        sample = batcher(rows[np.argsort(posts.regions.images.lengths[rows] == 0, kind="stable")[:SAMPLE]])
        if not len(sample.regions):
            sample = sample._replace(regions=batcher.regions[:1].to(device, batcher.precision))
        with batcher.hardware.autocast():
            sample = tops(sample)
        self.shapes_: Shapes = {
            "token_channels": sample.tokens.shape[1],
            "regions": sample.regions.shape[1],
            "region_channels": sample.regions.shape[2],
        }
        torch.manual_seed(self.seed)
        network = self._new_network(tops).to(device)
        if self.standardise:
            network.project_tokens.standardise(sample.tokens)
            network.project_regions.standardise(sample.regions)
        initialise(network, sample.regions, corrects_prior=sample.prior is not None)
        return network

    def averaged(self, states: Sequence[State]) -> Self:
        """The model with the mean of the weights that several clones learned. They share a seed, and so a start."""
        mean, weights = self.from_state(states[0]), [state["learned"]["weights_"] for state in states]
        mean.weights_ = {
            name: np.asarray(np.mean([fold[name] for fold in weights], axis=0), first.dtype)
            for name, first in weights[0].items()
        }
        return mean

    def _network(self, posts: Posts) -> Network:
        """The trained one. `posts` gives the architecture of its tops."""
        if self._loaded is None:
            tops = Tops(posts.text_top, posts.image_top)
            with torch.device("meta"):
                network = self._new_network(tops)
            network.load_state_dict({name: torch.as_tensor(part) for name, part in self.weights_.items()}, assign=True)
            self._loaded = network.eval()
        return self._loaded

    def log_probabilities(
        self, posts: Posts, rows: np.ndarray, prior: np.ndarray | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """In single precision, so that the result is the same on any machine and in any batch."""
        return _predict(self._network(posts).to(device), Batcher(posts, Hardware(device), prior), rows)

    def _outputs_at(self, posts: Posts, rows: np.ndarray, device: str = "cpu") -> Iterator[Output]:
        return _outputs(self._network(posts).to(device), Batcher(posts, Hardware(device)), rows)

    def view_maps(self, posts: Posts, row: int) -> np.ndarray:
        """Each view's weights over an item's regions: (views, images, r). A view's sum to 1 over all the images."""
        (output,) = self._outputs_at(posts, np.array([row]))
        maps = output.region_weights.reshape(self.views, -1, self.shapes_["regions"])
        # An item with no image is read with a placeholder, which has nothing to show.
        return maps[:, : len(posts.regions.images[row])].numpy()

    def view_overlap(self, posts: Posts, rows: np.ndarray, device: str = "cpu") -> float | None:
        """The mean cosine between two views' maps, over the `rows` that have an image. None if there is no pair."""
        rows = rows[posts.regions.images.lengths[rows] > 0]
        if self.views == 1 or not len(rows):
            return None
        overlaps = [overlap(output.region_weights) for output in self._outputs_at(posts, rows, device)]
        return float(torch.cat(overlaps).mean())

    def attention(self, posts: Posts, row: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The weight that the deciding cue gave to each region (images, r) and to each token."""
        (output,) = self._outputs_at(posts, np.array([row]))
        views = output.view_weights[0, output.cue[0]]
        views = views / views.sum()
        regions = (views @ output.region_weights[0]).reshape(-1, self.shapes_["regions"]).numpy()
        return regions, None if output.attention is None else (views @ output.attention[0].mean(dim=1)).numpy()


def _tempered_loss(log_probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The log loss at its best temperature. MViR grows too sure of itself while it is still getting more
    items right, so the plain loss would choose the first epoch."""
    tempered = (log_softmax(log_probabilities / temperature, axis=1) for temperature in TEMPERATURES)
    return min(-float(scores[np.arange(len(labels)), labels].mean()) for scores in tempered)


@torch.no_grad()
def _outputs(network: Network, batcher: Batcher, rows: np.ndarray) -> Iterator[Output]:
    for part in np.split(rows, range(PREDICT_BATCH, len(rows), PREDICT_BATCH)):
        with batcher.hardware.autocast():
            output = network(batcher(part))
        yield output


def _predict(network: Network, batcher: Batcher, rows: np.ndarray) -> np.ndarray:
    parts = [output.log_probabilities for output in _outputs(network, batcher, rows)]
    return torch.cat(parts).cpu().numpy().astype(np.float64)
