"""MoPoEVAE (Sutter et al. 2021): trains on a mixture of every subset's product, and predicts with the full one.

Shapes: v views, s subsets, n items, k latent units.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import Gaussian
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.subsets import view_subsets
from pipeline.autoencoders.training import Step
from pipeline.autoencoders.variational import Variational

# Latent entries taken at once: on a CPU, few enough that all their subsets stay in the cache.
CHUNK = {"cpu": 1024, "cuda": 1 << 19}


@cache
def _membership(views: int, limit: int, device: torch.device) -> Tensor:
    subsets = view_subsets(views, smallest=1, limit=limit)
    return torch.tensor([[view in subset for view in range(views)] for subset in subsets], device=device)


class _SubsetDivergence(torch.autograd.Function):
    """The sum of KL(product || N(0, I)) over all subsets, with its gradient in the same pass.

    A product's precision P and weighted mean E are sums over its members, so one multiplication by the (s, v)
    membership gives them all. Then 2 KL = 1/P + (E/P)^2 + log P - 1. Nothing of size (s, n, k) is ever held.
    """

    @staticmethod
    def forward(context: Any, precision: Tensor, weighted: Tensor, members: Tensor) -> Tensor:
        total = precision.new_zeros((), dtype=torch.float64)
        context.gradients = torch.empty_like(precision), torch.empty_like(weighted)
        size = CHUNK[precision.device.type]
        chunks = (whole.split(size, dim=1) for whole in (precision, weighted, *context.gradients))
        for precisions, weighted_means, by_precision, by_weighted in zip(*chunks, strict=True):
            variance = (members @ precisions).reciprocal_()
            mean = (members @ weighted_means).mul_(variance)
            second_moment = torch.addcmul(variance, mean, mean)
            total += second_moment.sum() - variance.log().sum()
            if context.needs_input_grad[0]:
                second_moment.addcmul_(mean, mean).sub_(1).mul_(variance)
                by_precision.copy_(members.T @ second_moment).mul_(-0.5)
                by_weighted.copy_(members.T @ mean.mul_(variance))
        return ((total - len(members) * precision.shape[1]) / 2).to(precision.dtype)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        return context.gradients[0].mul_(gradients[0]), context.gradients[1].mul_(gradients[0]), None


@dataclass(kw_only=True, eq=False, repr=False)
class MoPoEVAE(Variational):
    """The mixture of products.

    Args:
        max_subsets: The mixture has a fixed sample of the subsets where they number more than this.
    """

    decodes_lone_experts = True

    max_subsets: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("max_subsets", self.max_subsets > 0, "above 0")

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        experts = self.experts(network, batch).values()
        precisions = [torch.exp(-expert.log_variance) for expert in experts]
        weighted = torch.stack([precision * expert.mean for precision, expert in zip(precisions, experts, strict=True)])
        precision = torch.stack(precisions)  # (v, n, k)
        del experts, precisions
        views, items, _ = precision.shape
        members = _membership(views, self.max_subsets, precision.device).to(precision.dtype)
        with torch.autocast(precision.device.type, enabled=False):
            kl = _SubsetDivergence.apply(precision.flatten(1), weighted.flatten(1), members) / (len(members) * items)
        # The mixture is sampled by giving each subset an equal run of the items, a different one each epoch.
        turn = torch.arange(items, device=members.device) * len(members) // items + 37 * (step.epoch or 0)
        in_subset = members[turn % len(members)].T[:, :, None]  # (v, n, 1)
        total = (in_subset * precision).sum(0)
        posterior = Gaussian((in_subset * weighted).sum(0) / total, -total.log())
        nll = self.negative_log_likelihood(network, posterior, batch, step)
        return {"loss": nll + kl, "nll": nll, "kl": kl}
