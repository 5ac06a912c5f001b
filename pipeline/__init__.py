"""Veriview's library. Public names load on first use, so that importing it costs nothing."""

from pkgutil import resolve_name
from typing import Any

__version__ = "0.2.0"

_PUBLIC = {"Detector": "pipeline.predicting.public", "UserError": "pipeline.errors"}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return resolve_name(f"{_PUBLIC[name]}:{name}")
