"""Fits a network into the memory that there is, without changing what it computes."""

from functools import cache
from typing import TYPE_CHECKING

from pipeline.device import Hardware
from pipeline.errors import UserError

if TYPE_CHECKING:
    import torch
    from transformers import PretrainedConfig

# Running a network takes about this much memory beyond its weights, as a share of them.
HEADROOM = 0.05


def storage_type(model: str, config: PretrainedConfig, hardware: Hardware) -> torch.dtype:
    """How to hold the weights: at the hardware's precision if they fit, or else in the 16 bits that they came in."""
    import torch
    from transformers import AutoModel

    types = [getattr(torch, hardware.precision)]
    if hardware.precision == "float32" and config.dtype in (torch.bfloat16, torch.float16):
        types.append(config.dtype)
    with torch.device("meta"):
        weights = AutoModel.from_config(config, trust_remote_code=False).num_parameters()
    free = hardware.free_memory()
    for dtype in types:
        if (needed := weights * dtype.itemsize * (1 + HEADROOM)) <= free:
            return dtype
    raise too_large(model, hardware, f"it needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")


def too_large(model: str, hardware: Hardware, detail: str) -> UserError:
    memory = "the GPU's memory" if hardware.kind == "cuda" else "this machine's memory"
    return UserError(
        f"The model {model!r} does not fit in {memory}: {detail}. Free some, or choose another device or a "
        "smaller model."
    )


def compute_in_float32(network: torch.nn.Module) -> None:
    """Leaves the matrices of a 16-bit network as they are, and widens each one only while it is used."""
    import torch

    for module in network.modules():
        for name, weight in module.named_parameters(recurse=False):
            if name != "weight" or weight.ndim < 2:
                weight.data = weight.data.float()
            elif isinstance(module, torch.nn.Embedding):
                module.register_forward_hook(lambda _module, _ids, rows: rows.float())
            else:
                layer: type = type(module)
                module.__class__ = _widening(layer)


@cache
def _widening(layer: type) -> type:
    # Unlike a parametrization, this keeps the weights' names, so that the network can still be saved.
    return type(layer.__name__, (layer,), {"weight": property(lambda self: self._parameters["weight"].float())})
