"""Runs a network over its inputs, a batch at a time. A batch is a sequence of the inputs' positions."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pipeline.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
LARGEST_FLOAT16 = 6e4


def halving[Output](run: Callable[[Sequence[int]], list[Output]], batch: Sequence[int]) -> list[Output]:
    """Runs a batch, in halves if the GPU runs out of memory."""
    import torch

    try:
        return run(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise UserError("One item does not fit in GPU memory. Lower max_tokens, or use the CPU.") from None
    torch.cuda.empty_cache()
    return halving(run, batch[: len(batch) // 2]) + halving(run, batch[len(batch) // 2 :])


def in_batches[Output](run: Callable[[Sequence[int]], list[Output]], items: Sequence[int], size: int) -> list[Output]:
    return [output for start in range(0, len(items), size) for output in halving(run, items[start : start + size])]


def within(budget: int, positions: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """The positions in parts of at most `budget` padded tokens, or of one item."""
    count = max(1, budget // lengths[positions].max())
    return np.split(positions, range(count, len(positions), count))


def _equal_batches(lengths: np.ndarray, budget: int) -> Iterator[list[int]]:
    for length in np.unique(lengths):
        yield from (batch.tolist() for batch in within(budget, np.flatnonzero(lengths == length), lengths))


def by_length[Output](
    run: Callable[[Sequence[int]], list[Output]], lengths: np.ndarray, device_kind: str
) -> list[Output]:
    """Each input's output. A batch holds inputs of one length, so that none's padding depends on its neighbours."""
    outputs: dict[int, Output] = {}
    for batch in _equal_batches(lengths, BATCH_TOKENS[device_kind]):
        outputs.update(zip(batch, halving(run, batch), strict=True))
    return [outputs[item] for item in range(len(lengths))]


def in_float16(rows: Tensor) -> list[np.ndarray]:
    """A batch's output as the store keeps it."""
    return list(rows.float().clamp(-LARGEST_FLOAT16, LARGEST_FLOAT16).half().cpu().numpy())
