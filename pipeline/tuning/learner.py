"""Tunes a few layers of a language model on tokens that were cached below them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from pipeline.device import Hardware, detect
from pipeline.fitted import Fitted, State
from pipeline.progress import progress
from pipeline.tuning.batches import TokenRows, shuffled_batches
from pipeline.views.text_backbone import TextBackbone

# It imports torch, which a run without tuning need not wait for.
if TYPE_CHECKING:
    from pipeline.tuning.network import TunedNetwork


@dataclass(kw_only=True, eq=False, repr=False)
class TunedLayers(Fitted):
    """Its state holds the `layers` above `backbone.layer` and their head, but neither the backbone nor the hardware."""

    layers: int
    classes: int
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    backbone: TextBackbone | None = None
    # What it is trained on. With none, it answers on `device` in float32, and so alike on every machine.
    hardware: Hardware | None = None
    device: str = "cpu"

    @cached_property
    def _hardware(self) -> Hardware:
        return self.hardware or detect(self.device, "float32")

    def _pretrained(self) -> TunedNetwork:
        from pipeline.tuning.network import TunedNetwork

        assert self.backbone is not None
        return TunedNetwork(self.backbone, self.layers, self.classes).to(self._hardware.device)

    @cached_property
    def _network(self) -> TunedNetwork:
        import torch

        network = self._pretrained()
        network.load_state_dict({name: torch.tensor(weight) for name, weight in self.weights_.items()})
        return network

    def tuned(self, features: TokenRows, labels: np.ndarray, groups: np.ndarray) -> Self:
        return self

    def fit(self, features: TokenRows, labels: np.ndarray, groups: np.ndarray) -> Self:
        network, random = self._pretrained(), np.random.default_rng(self.seed)
        epochs = (shuffled_batches(features.sizes, self.batch_size, random) for _ in range(self.epochs))
        batches = [batch for epoch in epochs for batch in epoch]
        with progress("Tuning", len(batches), "batch") as bar:
            network.learn(features, labels, batches, self.learning_rate, self._hardware, bar.update)
        # Half the size, and still finer than the bfloat16 that they may have been trained in.
        self.weights_ = {name: weight.half().cpu().numpy() for name, weight in network.state_dict().items()}
        counts = np.bincount(labels, minlength=self.classes) + 1
        self.log_prior_ = np.log(counts / counts.sum())
        self.__dict__.pop("_network", None)
        return self

    def averaged(self, states: Sequence[State]) -> Self:
        """A learner with the mean of the weights that several of its clones learned."""
        mean, learned = replace(self), [state["learned"] for state in states]
        mean.weights_ = {
            name: np.mean([each["weights_"][name] for each in learned], axis=0, dtype=np.float32).astype(np.float16)
            for name in learned[0]["weights_"]
        }
        mean.log_prior_ = np.mean([each["log_prior_"] for each in learned], axis=0)
        return mean

    def log_probabilities(self, features: TokenRows, classes: int) -> np.ndarray:
        if features.blanked:
            return np.tile(self.log_prior_, (len(features), 1))
        return self._network.log_probabilities(features, self._hardware)

    def state(self) -> State:
        state = super().state()
        for name in ("backbone", "hardware", "device"):
            del state["settings"][name]
        return state
