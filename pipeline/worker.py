"""What runs on a Dask worker."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from pipeline.device import Hardware, choose, hardware_in
from pipeline.errors import UserError
from pipeline.startup import need_no_compiler
from pipeline.store.fingerprint import Shared, installation
from pipeline.store.units import Unit, call

SAME_CODE = "Start each worker with PYTHONPATH set to a copy of this workspace, and the same libraries."

need_no_compiler()
installation_at_start = cache(installation)


@dataclass
class Task:
    """A unit on its way to a worker. Its large inputs travel apart from it, once for all the units."""

    installation: dict[str, str]
    unit: Unit
    shared_names: list[str]
    threads: int
    tolerant: bool

    def run(self, shared: Sequence[Shared]) -> Any:
        # Checked again, because a worker may join in mid-run.
        require_same(self.installation, installation_at_start(), "A worker")
        if hardware := hardware_in(self.unit.arguments):
            take(hardware.device, hardware.precision)
        inputs = {name: item.value for name, item in zip(self.shared_names, shared, strict=True)}
        return call(self.unit.function, self.threads, self.tolerant, **self.unit.arguments, **inputs)


def require_same(ours: dict[str, str], theirs: dict[str, str], who: str) -> None:
    if differing := [name for name in ours if ours[name] != theirs.get(name)]:
        raise UserError(f"{who} runs other code than this workspace: {', '.join(differing)}. {SAME_CODE}")


def take(device: str, precision: str) -> Hardware:
    """From here on, `cuda` means this worker's own card in the calling thread."""
    return choose(free_card()[0] if device == "cuda" else device, precision)[0]


@cache
def free_card() -> tuple[str, BaseFileLock | None]:
    """The card with the fewest of this user's workers on it, and the lock that counts this one until it exits."""
    import torch

    cards = [torch.cuda.get_device_properties(card).uuid for card in range(torch.cuda.device_count())]
    for place in range(os.cpu_count() or 1):
        for card, identifier in enumerate(cards):
            file = Path(tempfile.gettempdir(), f"veriview-{os.getuid()}-{identifier}-{place}.lock")
            lock = FileLock(file, thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            return f"cuda:{card}", lock
    return "cuda", None
