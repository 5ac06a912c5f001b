"""Fused Adam that never holds all the gradients of a wide network at once."""

import weakref
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from pipeline.autoencoders.layers import Network

# A weight of this many numbers is stepped during the backward pass, as soon as its gradient is whole.
LARGE = 2**22
USUAL: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class Adam:
    """torch's own update, through its functional form.

    torch.optim.Adam takes as long for a step, but holds every gradient until then: 0.4 GB more at latent 3,500 with
    two views of 10,000 words. It also spends 0.9 seconds importing the compiler, in every stage and worker.
    """

    def __init__(self, network: Network, learning_rates: dict[Tensor, float]) -> None:
        self.learning_rates = learning_rates
        # Each weight's mean gradient, mean squared gradient, and number of steps.
        self.state: dict[Tensor, tuple[Tensor, ...]] = {
            weight: (torch.zeros_like(weight), torch.zeros_like(weight), torch.zeros((), device=weight.device))
            for weight in network.parameters()
        }
        # Not the critic's: the generator's loss still needs them as they were.
        coders = [*network.encoding.parameters(), *network.decoding.parameters()]
        # Weakly, or the weights and this would hold each other, and gigabytes with them.
        this = weakref.proxy(self)
        for weight in coders:
            if weight.numel() >= LARGE:
                weight.register_post_accumulate_grad_hook(lambda ready: this._step(ready))

    @torch.no_grad()
    def _step(self, *weights: Tensor) -> None:
        for rate in {self.learning_rates[weight] for weight in weights}:
            group = [weight for weight in weights if self.learning_rates[weight] == rate]
            gradients = [weight.grad for weight in group if weight.grad is not None]
            means, squares, steps = map(list, zip(*(self.state[weight] for weight in group), strict=True))
            adam(group, gradients, means, squares, [], steps, fused=True, lr=rate, **USUAL)
        for weight in weights:
            weight.grad = None

    def step(self) -> None:
        """Call it after the backward pass. It clears the gradients."""
        self._step(*(weight for weight in self.state if weight.grad is not None))
