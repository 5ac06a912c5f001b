"""The pretend card refuses what CUDA refuses, and allows what it allows."""

import numpy as np
import pytest
import torch
from pretend_card import pretend_card


class MadeOnTheHost(torch.autograd.Function):
    @staticmethod
    def forward(context, rows):
        return 2 * rows

    @staticmethod
    def backward(context, gradient):
        return gradient * torch.full([3], 2.0)


FAULTS = {
    "a tensor left on the host": (lambda rows: rows + torch.ones(3), "same device"),
    "an array left on the host": (lambda rows: rows @ torch.from_numpy(np.ones(3, np.float32)), "same device"),
    "a layer left on the host": (lambda rows: torch.nn.Linear(3, 2)(rows), "same device"),
    "a sum kept on the host": (lambda rows: torch.zeros(()).add_(rows.sum()), "same device"),
    "rows of the host taken by the card": (lambda rows: torch.ones(3)[rows.long()], "same device"),
    "a host tensor in the backward pass": (lambda rows: MadeOnTheHost.apply(rows).sum().backward(), "same device"),
    "another card": (lambda rows: rows + torch.ones(3, device="cuda:1"), "cuda:0 and cuda:1"),
    "numpy": (lambda rows: (2 * rows).detach().numpy(), "can't convert"),
    "numpy, by asarray": (lambda rows: np.asarray(rows.detach()[1:]), "can't convert"),
    "a CPU generator": (lambda rows: torch.randn(3, generator=torch.Generator(), device=rows.device), "generator"),
    "a card's generator": (lambda rows: torch.randperm(3, generator=torch.Generator("cuda")), "generator"),
    "too much": (lambda rows: rows.repeat(1000), "out of memory"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_catches(fault):
    mistake, message = FAULTS[fault]
    with pretend_card(count=2, memory=1000), pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(3, device="cuda", requires_grad=True))


def test_sound_code_gets_the_hosts_numbers():
    def gradient(device):
        torch.manual_seed(0)
        layer, rows = torch.nn.Linear(3, 2).to(device), torch.rand(4, 3, requires_grad=True)
        noise = torch.randn(2, generator=torch.Generator(device).manual_seed(0), device=device)
        output = layer(rows.to(device))[torch.tensor([0, 2])] * torch.tensor(2.0) + noise
        output[:, 0].square().sum().backward()
        assert (output.device.type, layer.weight.grad.device.type, rows.grad.device.type) == (device, device, "cpu")
        return layer.weight.grad.cpu().numpy()

    with pretend_card() as cards:
        on_card = gradient("cuda")
    assert cards.operations and np.array_equal(on_card, gradient("cpu"))
