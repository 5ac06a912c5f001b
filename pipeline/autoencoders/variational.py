"""What the five variational models share: Gaussian experts, their product, and Gaussian decoders."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.autoencoders.autoencoder import Autoencoder
from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import Gaussian, product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step


@dataclass(kw_only=True, eq=False, repr=False)
class Variational(Autoencoder):
    variational = True

    # The least variance of a decoder's column, as a share of the mean column's.
    variance_floor: float = 0.05

    def experts(self, network: Network, batch: Batch) -> dict[str, Gaussian]:
        return {name: Gaussian(*encoder(batch[name])) for name, encoder in network.encoders.items() if name in batch}

    def fuse(self, network: Network, batch: Batch) -> Tensor:
        return product(self.experts(network, batch).values(), prior=self.prior).mean

    def surprise(self, network: Network, posterior: Gaussian, batch: Batch, step: Step) -> Tensor:
        """The negative log-likelihood of the batch's views, given one sample of the posterior."""
        latent = posterior.sample(step.noise)
        return torch.stack([network.decoders[name].surprise(latent, rows) for name, rows in batch.items()]).sum()
