"""Fused Adam that never holds all the gradients of a wide network at once."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from pipeline.autoencoders.layers import Network

# A weight of this many numbers is stepped during the backward pass, as soon as its gradient is whole.
LARGE = 2**22


def _step(optimiser: torch.optim.Adam, *_: Tensor) -> None:
    optimiser.step()
    optimiser.zero_grad()


class Adam:
    def __init__(self, network: Network, learning_rate: float) -> None:
        def optimiser(weights: Iterable[Tensor]) -> torch.optim.Adam:
            return torch.optim.Adam(weights, lr=learning_rate, fused=True)

        # Not the critic's: the generator's loss still needs them as they were.
        coders = [*network.encoding.parameters(), *network.decoding.parameters()]
        large = {weight for weight in coders if weight.numel() >= LARGE}
        self.rest = optimiser(weight for weight in network.parameters() if weight not in large)
        self.hooks = [
            weight.register_post_accumulate_grad_hook(partial(_step, optimiser([weight]))) for weight in large
        ]

    def step(self) -> None:
        """Call it after the backward pass. It clears the gradients."""
        _step(self.rest)

    def close(self) -> None:
        """A hook and its weight hold each other, and would keep gigabytes alive."""
        for hook in self.hooks:
            hook.remove()
