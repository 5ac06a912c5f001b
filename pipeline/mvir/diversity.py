"""How alike the views are, and the term that makes them share out an image. Shapes: b items, n views, r regions."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def overlap(weights: Tensor) -> Tensor:
    """The mean cosine between two views' weights, (b, n, r) to (b). There must be two views or more."""
    views = weights.shape[1]
    # The square of a sum of unit vectors holds the cosine of every pair, and 1 for each with itself.
    return (normalize(weights, dim=-1).sum(dim=1).square().sum(dim=-1) - views) / (views * (views - 1))


def unevenness(weights: Tensor, regions: Tensor) -> Tensor:
    """The chi-squared divergence (b) of the mean view from equal weights on each item's number of `regions`."""
    return regions * weights.mean(dim=1).square().sum(dim=-1) - 1


def diversity_loss(weights: Tensor, regions: Tensor) -> Tensor:
    """Least where each region belongs to one view, and none is left out. It is not in the paper.

    Against overlap alone, each view shrinks to a few regions, and most of the image goes unread.
    """
    if weights.shape[1] == 1:
        return torch.zeros((), device=weights.device)
    return (overlap(weights) + unevenness(weights, regions)).mean()
