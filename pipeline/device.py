"""Which device computes, and at what precision."""

import re
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass
from pathlib import Path

from pipeline.errors import UserError, reason

CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"  # cpu, cuda or cuda:N
    precision: str = "float32"

    @property
    def kind(self) -> str:
        """`cpu` or `cuda`, whichever card it is."""
        return self.device.partition(":")[0]

    @property
    def result_depends_on(self) -> tuple[str, str]:
        return self.kind, self.precision

    def autocast(self, worthwhile: bool = True) -> AbstractContextManager[object]:
        """Mixed precision, where the hardware has it and the products are large enough to repay the casts."""
        import torch

        return torch.autocast(self.kind, torch.bfloat16, enabled=worthwhile and self.precision == "bfloat16")

    def holds(self, size: int) -> bool:
        """Whether `size` bytes of features should stay on a GPU, leaving room for the model."""
        return self.kind == "cuda" and size < 0.4 * self.free_memory()

    def free_memory(self) -> int:
        """In bytes."""
        import psutil
        import torch

        if self.kind == "cuda":
            torch.cuda.empty_cache()
            return torch.cuda.mem_get_info(self.device)[0]
        limit = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.is_file() else ""
        available = psutil.virtual_memory().available
        return min(available, int(limit)) if limit.isdigit() else available


def hardware_in(value: object) -> Hardware | None:
    """What a unit's arguments ask to compute on. It may be a setting of one of them, as it is of a learner."""
    if isinstance(value, Hardware):
        return value
    parts = vars(value) if is_dataclass(value) else value if isinstance(value, dict) else {}
    return next(filter(None, map(hardware_in, parts.values())), None)


def detect(device: str = "auto", precision: str = "auto") -> Hardware:
    return choose(device, precision)[0]


def choose(device: str = "auto", precision: str = "auto") -> tuple[Hardware, str]:
    """The hardware, and words that say what it is and why it was chosen."""
    import torch

    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UserError(f"{device!r} is not a device. Choose auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        name, why = "the CPU", "as asked"
    elif obstacle := _obstacle("cuda" if device == "auto" else device):
        if device != "auto":
            raise UserError(f"The device {device} cannot be used: {obstacle}. Choose auto or cpu.")
        device, name, why = "cpu", "the CPU", f"as {obstacle}"
    else:
        why = "as it is the first GPU" if device == "auto" else "as asked"
        device = "cuda" if device == "auto" else device
        torch.cuda.set_device(torch.device(device).index or 0)
        name = f"{device} ({torch.cuda.get_device_name(device)})"
    if precision == "auto":
        # Without native support, bfloat16 products are emulated and about a hundred times slower.
        if device == "cpu":
            native = torch.cpu._is_avx512_bf16_supported()
        else:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        precision = "bfloat16" if native else "float32"
    return Hardware(device, precision), f"{name} in {precision}, {why}"


def _obstacle(card: str) -> str | None:
    """Why a card cannot be used. PyTorch lists cards that it has no kernels for, so one is tried."""
    import torch

    other_build = "docs/scaling.md names a build of PyTorch for older cards and drivers"
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            # A driver that is too old is only a warning.
            if complaints:
                return f"CUDA did not start ({str(complaints[0].message).split('. ')[0]}); {other_build}"
            return "PyTorch sees no GPU" if torch.version.cuda else "this build of PyTorch has no CUDA"
        if int(card.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
            return f"the last GPU here is cuda:{count - 1}"
        try:
            square = torch.ones(2, 2, device=card)
            (square @ square).sum().item()
        except RuntimeError as error:
            advice = "another program may have filled it" if "out of memory" in str(error) else other_build
            return f"a trial on the GPU failed ({reason(error)}); {advice}"
    return None
