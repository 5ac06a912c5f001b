"""A benchmark's result, and the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class Row:
    """More is better for every `ratio`, and the target is its least value."""

    work: str
    ratio: float
    target: float | None
    note: str = ""
    holds: bool = True  # the target's other conditions, such as accuracy
    seconds: dict[str, Any] | None = None

    def result(self) -> dict[str, Any]:
        met = None if self.target is None else bool(self.ratio >= self.target and self.holds)
        found = {"work": self.work, "ratio": round(self.ratio, 2), "target": self.target, "met": met, "note": self.note}
        return found | ({"seconds": self.seconds} if self.seconds else {})


def compared(work: str, ours: float, peer: float, target: float | None, note: str = "", holds: bool = True) -> Row:
    note = f"{ours:.2f} s against {peer:.2f} s{'; ' * bool(note)}{note}"
    return Row(work, peer / ours, target, note, holds, {"ours": round(ours, 3), "peer": round(peer, 3)})


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result
