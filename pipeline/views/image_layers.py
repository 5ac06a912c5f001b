"""Cuts a convolutional network between two of its layers. Shapes: b images, c channels, s side, r = s * s regions."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn

from pipeline.errors import UserError


def as_map(regions: Tensor) -> Tensor:
    """(b, r, c) to (b, c, s, s)."""
    return regions.mT.unflatten(2, (math.isqrt(regions.shape[1]), -1))


def as_regions(maps: Tensor, side: int | None = None) -> Tensor:
    """(b, c, s, s) to (b, r, c), averaged down to `side` if that is given."""
    if side and side != maps.shape[-1]:
        maps = nn.functional.adaptive_avg_pool2d(maps.float(), side)
    return maps.flatten(2).mT


def require_layers(model: str, depth: int, above: int) -> None:
    if above >= depth:
        raise UserError(f"{model!r} has {depth} layers, and one must stay frozen. Lower mvir.tuned_layers.")


def split(network: nn.Module, model: str, above: int) -> tuple[nn.Sequential, nn.Sequential]:
    """All but the top `above` layers, and those. A layer is a block of a ResNet, or a convolution of VGG."""
    from timm.models import ResNet

    layers: list[nn.Module]
    if type(network) is ResNet:
        stages = (network.get_submodule(f"layer{number}") for number in range(1, 5))
        layers = [nn.Sequential(*map(network.get_submodule, ("conv1", "bn1", "act1", "maxpool")))]
        layers += [block for stage in stages for block in stage.children()]
    elif type(network) is nn.Sequential:
        starts = [place for place, part in enumerate(network) if isinstance(part, nn.Conv2d)]
        layers = [network[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    else:
        raise UserError(
            f"The layers of {model!r} cannot be split for tuning: it is a {type(network).__name__}. "
            "Use a ResNet, VGG-19 or SigLIP, or set mvir.tuned_layers to 0."
        )
    require_layers(model, len(layers), above)
    return nn.Sequential(*layers[:-above]), nn.Sequential(*layers[-above:])


class UpperConvolutions(nn.Module):
    """A float32 copy of a network's top layers, from the regions below them to `side` x `side` regions.

    It stays in `eval()`: batch statistics would make an image's regions depend on its neighbours.
    """

    def __init__(self, layers: nn.Sequential, side: int) -> None:
        super().__init__()
        self.layers, self.side = deepcopy(layers).to(torch.float32), side
        self.eval()

    def forward(self, regions: Tensor, mask: Tensor | None = None) -> Tensor:
        return as_regions(self.layers(as_map(regions)), self.side)
