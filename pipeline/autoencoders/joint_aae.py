"""jointAAE: the mean of the encoders, with a discriminator that pulls it towards N(0, I)."""

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import softplus

from pipeline.autoencoders.autoencoder import Autoencoder
from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step


class JointAAE(Autoencoder):
    variational = False

    def fuse(self, network: Network, batch: Batch) -> Tensor:
        first, *others = (network.encoders[name](rows)[0] for name, rows in batch.items())
        return sum(others, first) / len(batch)

    def critic_loss(self, on_prior: Tensor, on_latent: Tensor) -> Tensor:
        return softplus(-on_prior).mean() + softplus(on_latent).mean()

    def generator_loss(self, on_latent: Tensor) -> Tensor:
        return softplus(-on_latent).mean()

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        assert network.critic is not None
        latent = self.fuse(network, batch)
        errors = [network.decoders[name].squared_error(latent, rows) for name, rows in batch.items()]
        reconstruction = torch.stack(errors).mean()
        # Each player sees the other held still, so one backward pass serves both.
        still = {name: weight.detach() for name, weight in network.critic.named_parameters()}
        generator = self.generator_loss(functional_call(network.critic, still, latent))
        critic = self.critic_loss(network.critic(step.noise(latent)), network.critic(latent.detach()))
        # The game's value says nothing about progress, so stopping watches the reconstruction.
        return {"loss": reconstruction + generator, "critic": critic, "generator": generator, "watched": reconstruction}
