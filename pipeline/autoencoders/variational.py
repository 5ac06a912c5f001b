"""What the five variational models share: Gaussian experts, their product, and Gaussian decoders."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from pipeline.autoencoders.autoencoder import Autoencoder, Views
from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import Gaussian, product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.spectral import Axes
from pipeline.autoencoders.starts import temper_experts
from pipeline.autoencoders.training import Step
from pipeline.matrices import Stacked

# A start on axes gives every column the same variance, but a rare word's and a dense column's differ by several units
# of logarithm. At a rate that suits the weights, that would be tens of thousands of steps away.
LOG_VARIANCE_RATE = 0.2
# The start suits only the product of all the experts, under that one variance. So the encoders have far to go too, and
# furthest where a view is also decoded from fewer experts. They take this many times `learning_rate`.
ENCODER_RATE_FACTOR = 30


@dataclass(kw_only=True, eq=False, repr=False)
class Variational(Autoencoder):
    """An autoencoder whose encoders each give a Gaussian over the latent.

    Args:
        variance_floor: The least variance of a decoder's column, as a share of the mean column's. Without it, a word
            seen twice could be given a variance near zero, and an infinite likelihood.
    """

    variational = True
    # Whether the objective decodes from one expert alone, and not only from the product of them all.
    decodes_lone_experts: ClassVar[bool] = False

    variance_floor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("variance_floor", self.variance_floor >= 0, "0 or more")

    def least_variance(self, data: Stacked) -> float:
        return self.variance_floor * data.total_variance() / data.width

    def started(self, views: Views, axes: Axes | None = None) -> Network:
        network = super().started(views, axes)
        if self.start != "random" and self.decodes_lone_experts:
            temper_experts(network, views)
        return network

    def learning_rates(self, network: Network) -> dict[Tensor, float]:
        rates = super().learning_rates(network)
        if self.start != "random":
            rates |= dict.fromkeys(network.encoding.parameters(), ENCODER_RATE_FACTOR * self.learning_rate)
            rates |= dict.fromkeys(network.base_log_variances(), LOG_VARIANCE_RATE)
        return rates

    def experts(self, network: Network, batch: Batch) -> dict[str, Gaussian]:
        return {name: Gaussian(*encoder(batch[name])) for name, encoder in network.encoders.items() if name in batch}

    def fuse(self, network: Network, batch: Batch) -> Tensor:
        return product(self.experts(network, batch).values(), prior=self.prior).mean

    def negative_log_likelihood(self, network: Network, posterior: Gaussian, batch: Batch, step: Step) -> Tensor:
        """That of the batch's views, given one sample of the posterior."""
        latent = posterior.sample(step.noise)
        terms = [network.decoders[name].negative_log_likelihood(latent, rows) for name, rows in batch.items()]
        return torch.stack(terms).sum()

    # Users' models that were written from an earlier mvtcae.py, as docs/extending.md advises, call it by this name.
    surprise = negative_log_likelihood
