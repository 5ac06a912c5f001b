"""Starts a linear network along given axes, at the scale of the data.

With the principal axes that is the optimum of a simpler model: PCA, or probabilistic PCA for a variational network.
"""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pipeline.autoencoders.batches import make_batch
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.spectral import Axes
from pipeline.matrices import Matrix, Stacked

Start = Literal["spectral", "random_axes", "random"]

# The length of an axis past the data's rank.
SPARE_LENGTH = 0.01
# The least share of an axis that a view is credited with, and the least signal on an axis, against the noise.
LEAST_SHARE, LEAST_SIGNAL = 1e-3, 0.01
# Enough to measure a standard deviation to a few percent.
SAMPLE_ROWS = 1000
# Random axes hold next to none of the variance. They are credited with this share, about what trained ones hold,
# because a unit's gain follows its variance and is never trained.
CREDITED_SHARE = 0.25


def random_axes(views: dict[str, Matrix], count: int, seed: int) -> Axes:
    """Orthonormal, and blind to the data's directions."""
    data = Stacked(list(views.values()))
    count = min(count, data.width)
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((data.width, count), dtype=np.float32)).Q
    return {"axes": axes, "variances": np.full(count, CREDITED_SHARE * data.total_variance() / count, dtype=np.float32)}


@torch.no_grad()
def start_on_axes(
    network: Network, views: dict[str, Matrix], found: Axes, *, prior: bool, floor: float, random: torch.Generator
) -> None:
    """`found` holds the axes of the encoded views. `floor` is the least noise variance."""
    encoded = Stacked([views[name] for name in network.encoders])
    latent = len(next(iter(network.encoders.values())).gain)
    rank = len(found["variances"])
    axes = torch.empty(encoded.width, latent)
    axes[:, :rank] = torch.tensor(found["axes"])
    axes[:, rank:].normal_(0, SPARE_LENGTH / math.sqrt(encoded.width), generator=random)
    variances = torch.nn.functional.pad(torch.tensor(found["variances"]), (0, latent - rank))
    loadings = {name: axes[span] for name, span in zip(network.encoders, encoded.spans(), strict=True)}
    means = {name: torch.tensor(Stacked([view]).means()) for name, view in views.items()}
    noises = dict.fromkeys(loadings, _noise(encoded, float(variances.sum()), rank, floor))

    if others := [name for name in views if name not in loadings]:
        # The scores are uncorrelated, so another view regresses on each of them alone.
        scores = encoded @ axes.numpy() - encoded.means() @ axes.numpy()
        inverse = torch.where(variances > 0, 1 / (len(scores) * variances), 0)
        for name in others:
            loadings[name] = torch.tensor(np.asarray(views[name].T @ scores)) * inverse
            explained = float(loadings[name].square().sum(0) @ variances)
            noises[name] = _noise(Stacked([views[name]]), explained, 0, floor)

    if network.critic is None:
        gains, signal = _start_experts(network, loadings, variances, next(iter(noises.values())), prior)
    else:
        gains, signal = dict.fromkeys(network.encoders, torch.tensor(len(network.encoders))), torch.tensor(1)
    for name, encoder in network.encoders.items():
        encoder.gain.copy_(gains[name])
        encoder.mean.weight.copy_(loadings[name])
        encoder.mean.bias.copy_(-(means[name] @ loadings[name]) * gains[name])
    for name, decoder in network.decoders.items():
        decoder.gain.copy_(signal)
        decoder.weight.copy_(loadings[name])
        decoder.bias.copy_(means[name])
        if decoder.log_variance is not None:
            decoder.log_variance.fill_(math.log(noises[name]))


@torch.no_grad()
def temper_experts(network: Network, views: dict[str, Matrix]) -> None:
    """Shrinks each expert's mean to at most the prior's variance.

    On a minor axis the experts' means are large and cancel in their product, so one alone would decode to nonsense.
    """
    items = next(iter(views.values())).shape[0]
    sample = make_batch(views, slice(None, None, math.ceil(items / SAMPLE_ROWS)))
    for name, encoder in network.encoders.items():
        excess = encoder(sample[name])[0].square().mean(0).sqrt().clamp(min=1)
        encoder.gain.div_(excess)
        encoder.mean.bias.div_(excess)


def _noise(data: Stacked, explained: float, rank: int, floor: float) -> float:
    """The variance left in each direction that the latent misses."""
    total = data.total_variance()
    # A little above the floor, where the variance still has a gradient.
    return max((total - explained) / max(data.width - rank, 1), 1.01 * floor, 1e-4 * total / data.width)


def _start_experts(
    network: Network, loadings: dict[str, Tensor], variances: Tensor, noise: float, prior: bool
) -> tuple[dict[str, Tensor], Tensor]:
    """Sets each expert's precision, and gives the gains at which their product is the exact posterior."""
    signal = (variances - noise).clamp(min=LEAST_SIGNAL * noise)
    precisions = {
        name: signal / noise * loadings[name].square().sum(0).clamp(min=LEAST_SHARE) for name in network.encoders
    }
    # With no prior in the product, the experts share its unit of precision.
    shared = 0 if prior else 1 / len(precisions)
    precisions = {name: precision + shared for name, precision in precisions.items()}
    total = sum(precisions.values()) + int(prior)
    for name, encoder in network.encoders.items():
        assert encoder.log_variance is not None
        encoder.log_variance.bias.copy_(-precisions[name].log())
    shrink = signal.sqrt() / (signal + noise)
    return {name: shrink * total / precision for name, precision in precisions.items()}, signal.sqrt()
