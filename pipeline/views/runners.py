"""Runs a backbone at once, for predicting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.announcing import announce
from pipeline.device import Hardware, choose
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
    # What the last pass with several outputs gave besides, by backbone and inputs, until it is asked for.
    _spare: dict[tuple, tuple[Ragged, np.ndarray]] = field(default_factory=dict, repr=False)

    @cached_property
    def hardware(self) -> Hardware:
        hardware, choice = choose(self.device, self.precision)
        announce(choice)
        return hardware

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]:
        contents = tuple(map(content, inputs))
        if found := self._spare.pop((backbone, contents), None):
            return found
        found, *others = backbone.encode_outputs(contents, self.hardware)
        if others:
            self._spare = {(other, contents): rows for other, rows in zip(backbone.outputs[1:], others, strict=True)}
        return found
