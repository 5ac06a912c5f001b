"""How near a piece of work comes to the machine's best matrix product."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import timed
from pipeline.device import detect


@cache
def peak(precision: str) -> float:
    """Operations a second."""
    device = detect().device
    size = 8192 if device == "cuda" else 2048
    square = torch.randn(size, size, dtype=getattr(torch, precision), device=device)
    return 2 * size**3 / min(timed(lambda: square @ square)[0] for _ in range(10))


def operations(work: Callable[[], Any]) -> int:
    """Those of its dense products and convolutions."""
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def share_of_peak(count: float, seconds: float, precision: str) -> str:
    return f"{count / seconds / peak(precision):.0%} of {peak(precision) / 1e9:.0f} GFLOP/s in {precision}"
