"""Encoders and decoders. Shapes: n items, d columns of a view, k latent units.

Each has a fixed `gain` for every latent unit. It is 1 from the `random` start. From a start on axes it carries the
scale, so that all weights are of one size and one learning rate suits them.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx

from pipeline.autoencoders.batches import Rows, SparseRows

# Keeps the exponentials of an untrained encoder finite.
LOG_VARIANCE_LIMIT = 20
AUTHORS_LOG_VARIANCE = -3.0


class Affine(nn.Module):
    """Its weight is (inputs, outputs), the layout that a sparse product needs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Rows, gain: Tensor | None = None) -> Tensor:
        product = rows @ self.weight
        return product + self.bias if gain is None else torch.addcmul(self.bias, product, gain)


def hidden_layers(widths: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (Affine(*pair), nn.ReLU())))


class Encoder(nn.Module):
    gain: Tensor

    def __init__(self, *, columns: int, hidden: Sequence[int], latent: int, variational: bool) -> None:
        super().__init__()
        widths = [columns, *hidden]
        self.hidden = hidden_layers(widths)
        self.mean = Affine(widths[-1], latent)
        self.log_variance = Affine(widths[-1], latent) if variational else None
        self.register_buffer("gain", torch.ones(latent))

    def forward(self, rows: Rows) -> tuple[Tensor, Tensor | None]:
        hidden = self.hidden(rows)
        if self.log_variance is None:
            return self.mean(hidden, self.gain), None
        return self.mean(hidden, self.gain), self.log_variance(hidden).clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)


class Decoder(nn.Module):
    gain: Tensor

    def __init__(self, *, columns: int, hidden: Sequence[int], latent: int, variational: bool) -> None:
        super().__init__()
        widths = [latent, *reversed(hidden)]
        self.hidden = hidden_layers(widths)
        self.weight = nn.Parameter(torch.zeros(columns, widths[-1]))
        self.bias = nn.Parameter(torch.zeros(columns))
        self.log_variance = nn.Parameter(torch.full([columns], AUTHORS_LOG_VARIANCE)) if variational else None
        self.least_log_variance = -math.inf
        self.register_buffer("gain", torch.ones(latent))

    def squared_error(self, latent: Tensor, target: Rows, weights: Tensor | None = None) -> Tensor:
        """The mean over items of the sum over columns, with a weight for each column."""
        hidden = self.hidden(latent * self.gain)
        return squared_error(hidden, self.weight, self.bias, target, weights) / len(latent)

    def negative_log_likelihood(self, latent: Tensor, target: Rows) -> Tensor:
        """The Gaussian negative log-likelihood, with a learned variance for each column."""
        assert self.log_variance is not None
        log_variance = self.log_variance.clamp(min=self.least_log_variance)
        constant = (log_variance + math.log(2 * math.pi)).sum()
        return (self.squared_error(latent, target, torch.exp(-log_variance)) + constant) / 2


def squared_error(hidden: Tensor, weight: Tensor, bias: Tensor, target: Rows, weights: Tensor | None) -> Tensor:
    """The sum of weights * (hidden @ weight.T + bias - target)^2.

    For a sparse target the (n, d) reconstruction is never built while k < n:
    |X - HW'|^2 = |X|^2 - 2 <H, XW> + <H'H, W'W>, with the bias and the column weights folded in.
    """
    weights = torch.ones_like(bias) if weights is None else weights
    if not isinstance(target, SparseRows):
        return _ColumnSquares.apply(nn.functional.linear(hidden, weight, bias) - target).mul(weights).sum()
    if weight.shape[1] >= len(hidden):
        return (
            _ColumnSquares.apply(target.subtracted_from(nn.functional.linear(hidden, weight, bias))).mul(weights).sum()
        )
    weighted = weight * weights[:, None]
    around_bias = target.column_squares - 2 * bias * target.column_sums + len(hidden) * bias.square()
    cross = (hidden * (target @ weighted - bias @ weighted)).sum()
    quadratic = ((hidden.T @ hidden).to(bias.dtype) * (weight.T @ weighted)).sum()
    return (weights * around_bias).sum() - 2 * cross + quadratic


class _ColumnSquares(torch.autograd.Function):
    """errors.square().sum(0), with one pass in each direction and no (n, d) copy in single precision."""

    @staticmethod
    def forward(context: FunctionCtx, errors: Tensor) -> Tensor:
        context.save_for_backward(errors)
        precision = torch.promote_types(errors.dtype, torch.float32)
        return torch.stack([rows.to(precision).square().sum(0) for rows in errors.split(128)]).sum(0)

    @staticmethod
    def backward(context: FunctionCtx, *gradients: Tensor) -> Tensor:
        (errors,) = context.saved_tensors  # type: ignore[attr-defined]
        return errors * (2 * gradients[0]).to(errors.dtype)


class Network(nn.Module):
    """An encoder for each encoded view, a decoder for every view, and a critic if the model is adversarial."""

    def __init__(
        self, *, encoded: dict[str, int], decoded: dict[str, int], hidden: Sequence[int], latent: int, variational: bool
    ) -> None:
        super().__init__()
        # Lists, because a view may be called anything, and a module's children may not.
        self.encoders = {
            name: Encoder(columns=columns, hidden=hidden, latent=latent, variational=variational)
            for name, columns in encoded.items()
        }
        self.decoders = {
            name: Decoder(columns=columns, hidden=hidden, latent=latent, variational=variational)
            for name, columns in decoded.items()
        }
        self.encoding, self.decoding = nn.ModuleList(self.encoders.values()), nn.ModuleList(self.decoders.values())
        widths = [latent, *hidden]
        self.critic = None if variational else nn.Sequential(*hidden_layers(widths), Affine(widths[-1], 1))

    def base_log_variances(self) -> list[Tensor]:
        """The log-variances that are the same for every item: each expert's bias, and each decoder's."""
        biases = [part.log_variance.bias for part in self.encoders.values() if part.log_variance is not None]
        return [*biases, *(part.log_variance for part in self.decoders.values() if part.log_variance is not None)]

    @torch.no_grad()
    def randomise(self, random: torch.Generator) -> None:
        """As torch.nn.Linear starts."""
        for layer in self.modules():
            if isinstance(layer, Affine | Decoder):
                bound = layer.weight.shape[1 if isinstance(layer, Decoder) else 0] ** -0.5
                layer.weight.uniform_(-bound, bound, generator=random)
                layer.bias.uniform_(-bound, bound, generator=random)
