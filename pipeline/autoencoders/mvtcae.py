"""mvtCAE (Hwang et al. 2021): the product of the experts, kept close to each of them and to the prior."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step
from pipeline.autoencoders.variational import Variational


@dataclass(kw_only=True, eq=False, repr=False)
class MvtCAE(Variational):
    """The total correlation bound.

    Args:
        alpha: The weight of the KL terms to the experts. The KL term to the prior has the rest.
    """

    alpha: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("alpha", 0 <= self.alpha <= 1, "from 0 to 1")

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        experts, views = self.experts(network, batch).values(), len(batch)
        joint = product(experts, prior=False)
        nll, kl = self.negative_log_likelihood(network, joint, batch, step), joint.divergence()
        to_experts = torch.stack([joint.divergence(expert) for expert in experts]).sum()
        loss = (views - self.alpha) / views * nll + self.alpha / views * to_experts + (1 - self.alpha) * kl
        return {"loss": loss, "nll": nll, "kl": kl, "kl_to_experts": to_experts}
