"""What every multi-view autoencoder does. A model adds its fusion rule and its objective."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, get_args

import numpy as np
import torch
from sklearn.base import TransformerMixin
from torch import Tensor

from pipeline.autoencoders.batches import Batch, make_batch
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.spectral import Axes, principal_axes
from pipeline.autoencoders.starts import Start, random_axes, start_on_axes
from pipeline.autoencoders.training import Step, Trainer
from pipeline.device import Hardware
from pipeline.fitted import Fitted
from pipeline.matrices import Matrix, Stacked

Views = dict[str, Matrix]

# Random axes have to turn all the way, where principal ones are only adjusted. So their rate is `learning_rate` times
# this, times the size of an axis's entries. By default a step is then an eighth of an entry.
TURNING_RATE_FACTOR = 1250


@dataclass(kw_only=True, eq=False, repr=False)
class Autoencoder(TransformerMixin, Fitted):
    """Views are passed by name. Only the encoders are kept after training (Algorithm 1).

    The settings have no defaults here: those are `training` in params.yaml.

    Args:
        latent: The number of latent units.
        hidden: The widths of an encoder's hidden layers, which a decoder mirrors. With none, the model is linear.
        start: "spectral" starts a linear model at the principal axes, and "random_axes" at random ones of the data's
            scale. "random" starts any model as torch.nn.Linear does.
        epochs: The most passes over the training rows.
        patience: Training stops after this many epochs, and at least five steps, without progress on validation. It
            keeps the best, which may be the start. With 0, or with no validation rows, it keeps the last of all.
        min_gain: Progress is a fall in the validation objective, since the last progress, by more than this share of
            all the gain so far, and by more than a thousandth of the objective.
        batch_size: The most rows in a step.
        learning_rate: Adam's step size. `learning_rates` may give some weights another.
        weigh_latent: Whether a linear model's latent units are scaled by the lengths of their decoder weights.
        seed: Fixes the start, the batches and the noise.
    """

    variational: ClassVar[bool]
    # Whether N(0, I) is one of the experts.
    prior: ClassVar[bool] = False

    latent: int
    hidden: list[int]
    start: Start
    epochs: int
    patience: int
    min_gain: float
    batch_size: int
    learning_rate: float
    weigh_latent: bool
    seed: int

    def __post_init__(self) -> None:
        for name in ("latent", "epochs", "batch_size", "learning_rate"):
            self._require(name, getattr(self, name) > 0, "above 0")
        self._require("hidden", all(width > 0 for width in self.hidden), "a list of widths above 0")
        self._require("start", self.start in get_args(Start), " or ".join(map(repr, get_args(Start))))
        self._require("start", self.start == "random" or not self.hidden, "'random' where there are hidden layers")
        self._require("patience", self.patience >= 0, "0 or more")
        self._require("min_gain", 0 <= self.min_gain < 1, "at least 0 and below 1")

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}'s {name} is {getattr(self, name)!r}. It must be {expected}.")

    def least_variance(self, data: Stacked) -> float:
        """The floor under the variance of a decoder's column."""
        return 0

    def encoded(self, names: list[str]) -> list[str]:
        """The views that have an encoder."""
        return names

    def fuse(self, network: Network, batch: Batch) -> Tensor:
        """The joint latent of the views in the batch, for predicting."""
        raise NotImplementedError

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Named terms. `loss` is minimised, with `critic` if there is one. Stopping follows `watched`, or `loss`."""
        raise NotImplementedError

    def learning_rates(self, network: Network) -> dict[Tensor, float]:
        """One for each of the network's weights."""
        rate = self.learning_rate
        if self.start == "random_axes":
            rate *= TURNING_RATE_FACTOR / math.sqrt(sum(len(decoder.bias) for decoder in network.decoders.values()))
        return dict.fromkeys(network.parameters(), rate)

    def after_step(self, network: Network) -> None:
        pass

    def _network(self, encoded: dict[str, int], decoded: dict[str, int]) -> Network:
        return Network(
            encoded=encoded, decoded=decoded, hidden=self.hidden, latent=self.latent, variational=self.variational
        )

    def started(self, views: Views, axes: Axes | None = None) -> Network:
        """The network before training. `axes` are those of the encoded views, if they are already known."""
        columns = {name: view.shape[1] for name, view in views.items()}
        network = self._network({name: columns[name] for name in self.encoded(list(views))}, columns)
        floor = self.least_variance(Stacked(list(views.values())))
        for decoder in network.decoders.values():
            decoder.least_log_variance = math.log(floor) if floor else -math.inf
        random = torch.Generator().manual_seed(self.seed)
        if self.start == "random":
            network.randomise(random)
        else:
            find = principal_axes if self.start == "spectral" else random_axes
            axes = axes or find({name: views[name] for name in network.encoders}, self.latent, self.seed)
            start_on_axes(network, views, axes, prior=self.prior, floor=floor, random=random)
        return network

    def fit(
        self,
        views: Views,
        labels: object = None,
        *,
        valid: Views | None = None,
        axes: Axes | None = None,
        hardware: Hardware | None = None,
        on_epoch: Callable[[], object] = lambda: None,
    ) -> Self:
        network = self.started(views, axes)
        self.columns_ = {name: views[name].shape[1] for name in network.encoders}
        self.weights_: dict[str, np.ndarray] = {}

        @torch.no_grad()
        def keep(epoch: int) -> None:
            self.epoch_ = epoch
            for name, value in network.encoding.state_dict().items():
                self.weights_[name] = value.to("cpu", copy=True).numpy()
            self.scale_ = np.ones(self.latent, dtype=np.float32)
            if self.weigh_latent and not self.hidden:
                # Distances in the latent then follow distances in the data. Left white, a wide
                # latent's faintest units would count as much as its strongest.
                lengths = [part.weight.square().sum(0) * part.gain.square() for part in network.decoders.values()]
                self.scale_ = torch.stack(lengths).sum(0).sqrt().cpu().numpy()

        self.curve_ = Trainer(self, network, views, hardware or Hardware()).run(valid, keep, on_epoch)
        self.__dict__.pop("_encoders", None)
        return self

    @cached_property
    def _encoders(self) -> Network:
        with torch.device("meta"):
            network = self._network(self.columns_, {})
        weights = {name: torch.as_tensor(value) for name, value in self.weights_.items()}
        network.encoding.load_state_dict(weights, assign=True)
        return network

    @torch.no_grad()
    def transform(self, views: Views) -> np.ndarray:
        """The joint latent. Views that are left out are treated as missing."""
        present = {name: views[name] for name in self.columns_ if name in views}
        if not present:
            raise ValueError(f"views has {list(views)}, but this model encodes only {list(self.columns_)}.")
        starts = range(0, next(iter(present.values())).shape[0], 1024)
        latents = (self.fuse(self._encoders, make_batch(present, slice(start, start + 1024))) for start in starts)
        return np.concatenate([latent.numpy() * self.scale_ for latent in latents])
