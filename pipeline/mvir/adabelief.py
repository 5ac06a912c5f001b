"""AdaBelief (Zhuang et al. 2020): Adam with the variance of the gradient around its running mean."""

import torch
from torch import nn

BETA_MEAN, BETA_VARIANCE, EPSILON = 0.9, 0.999, 1e-16


class AdaBelief:
    """All the parameters become slices of one vector, so a step is a few kernels however many layers there are."""

    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        self.parameters = list(network.parameters())
        self.learning_rate, self.steps = learning_rate, 0
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self.parameters)
        self.mean, self.variance, self.scratch = (torch.zeros_like(self.weights) for _ in range(3))

    @torch.no_grad()
    def step(self) -> None:
        """Applies the gradients and clears them."""
        self.steps += 1
        gradients = (torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self.parameters)
        gradient = torch.cat([part.reshape(-1) for part in gradients], out=self.scratch)
        self.mean.lerp_(gradient, 1 - BETA_MEAN)
        deviation = gradient.sub_(self.mean)
        self.variance.mul_(BETA_VARIANCE).addcmul_(deviation, deviation, value=1 - BETA_VARIANCE).add_(EPSILON)
        step_size = self.learning_rate * (1 - BETA_VARIANCE**self.steps) ** 0.5 / (1 - BETA_MEAN**self.steps)
        self.weights.addcdiv_(self.mean, torch.sqrt(self.variance, out=self.scratch), value=-step_size)
        for parameter in self.parameters:
            parameter.grad = None
