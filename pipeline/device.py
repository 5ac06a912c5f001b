"""Which device computes, and at what precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from pipeline.errors import UserError


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    precision: str = "float32"

    def autocast(self, worthwhile: bool = True) -> AbstractContextManager[Any]:
        """Mixed precision, where the hardware has it and the products are large enough to repay the casts."""
        import torch

        return torch.autocast(self.device, torch.bfloat16, enabled=worthwhile and self.precision == "bfloat16")

    def holds(self, size: int) -> bool:
        """Whether `size` bytes of features should stay on a GPU, leaving room for the model."""
        import torch

        return self.device == "cuda" and size < 0.4 * torch.cuda.mem_get_info()[0]


def detect(device: str = "auto", precision: str = "auto") -> Hardware:
    import torch

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    elif device == "cuda" and not torch.cuda.is_available():
        raise UserError("compute.device is 'cuda', but PyTorch sees no GPU. Set it to 'auto' or 'cpu'.")
    if precision == "auto":
        # Without native support, bfloat16 products are emulated and about a hundred times slower.
        if device == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        precision = "bfloat16" if native else "float32"
    return Hardware(device, precision)
