"""Attention's last step. Shapes: b items, n pools, m rows, d width."""

from torch import Tensor


def weighted_sums(weights: Tensor, rows: Tensor) -> Tensor:
    """(b, n, m) and (b, m, d) to (b, n, d)."""
    weights = weights.to(rows.dtype)
    if 1 in weights.shape[1:]:
        # The product or its gradient would be an outer product, which on CUDA needs Triton and a C compiler.
        return (weights[..., None] * rows[:, None]).sum(dim=2)
    return weights @ rows
