"""Diagonal Gaussians over the latent, each (n, k)."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

# Gives standard normal noise in the shape of its argument.
Noise = Callable[[Tensor], Tensor]


class Gaussian(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Noise) -> Tensor:
        return torch.addcmul(self.mean, torch.exp(self.log_variance / 2), noise(self.mean))

    def divergence(self, other: Gaussian | None = None) -> Tensor:
        """KL(self || other), by default from N(0, I): summed over units and averaged over items."""
        if other is None:
            terms = self.log_variance.exp() + self.mean.square() - self.log_variance
        else:
            ratio = self.log_variance - other.log_variance
            terms = ratio.exp() + (self.mean - other.mean).square() * torch.exp(-other.log_variance) - ratio
        return (terms.sum() - terms.numel()) / (2 * len(terms))


def product(experts: Iterable[Gaussian], *, prior: bool) -> Gaussian:
    """The product of experts, with N(0, I) as one more if `prior`. Encoders bound the log-variances."""
    precision, weighted = torch.tensor(float(prior)), torch.tensor(0.0)
    for expert in experts:
        expert_precision = torch.exp(-expert.log_variance)
        precision, weighted = precision + expert_precision, weighted + expert_precision * expert.mean
    return Gaussian(weighted / precision, -precision.log())
