"""wAAE: jointAAE with a Wasserstein critic, whose weights are clipped."""

import torch
from torch import Tensor

from pipeline.autoencoders.joint_aae import JointAAE
from pipeline.autoencoders.layers import Network

CLIP = 0.01


class WAAE(JointAAE):
    def critic_loss(self, on_prior: Tensor, on_latent: Tensor) -> Tensor:
        return on_latent.mean() - on_prior.mean()

    def generator_loss(self, on_latent: Tensor) -> Tensor:
        return -on_latent.mean()

    @torch.no_grad()
    def after_step(self, network: Network) -> None:
        assert network.critic is not None
        for weight in network.critic.parameters():
            weight.clamp_(-CLIP, CLIP)
