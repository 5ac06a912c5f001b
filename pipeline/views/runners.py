"""Runs a backbone at once, for predicting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.device import Hardware, detect
from pipeline.matrices import Ragged
from pipeline.store.fingerprint import file_digest, fingerprint
from pipeline.views.backbone import Backbone


def input_key(item: str | Path | bytes) -> str:
    return file_digest(item) if isinstance(item, Path) else fingerprint(item)


def content(item: str | Path | bytes) -> str | bytes:
    return item.read_bytes() if isinstance(item, Path) else item


@dataclass
class DirectRunner:
    device: str = "auto"
    precision: str = "auto"

    @cached_property
    def hardware(self) -> Hardware:
        return detect(self.device, self.precision)

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]:
        return backbone.encode([content(item) for item in inputs], self.hardware)
