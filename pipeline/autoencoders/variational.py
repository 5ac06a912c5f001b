"""What the five variational models share: Gaussian experts, their product, and Gaussian decoders."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.autoencoders.autoencoder import Autoencoder
from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import Gaussian, product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step
from pipeline.matrices import Stacked


@dataclass(kw_only=True, eq=False, repr=False)
class Variational(Autoencoder):
    """An autoencoder whose encoders each give a Gaussian over the latent.

    Args:
        variance_floor: The least variance of a decoder's column, as a share of the mean column's. Without it, a word
            seen twice could be given a variance near zero, and an infinite likelihood.
    """

    variational = True

    variance_floor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("variance_floor", self.variance_floor >= 0, "0 or more")

    def least_variance(self, data: Stacked) -> float:
        return self.variance_floor * data.total_variance() / data.width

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
