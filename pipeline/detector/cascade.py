"""The cheap members, which need no backbone, answer first. Where they are sure, no other is asked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.detector.decision import Rule
from pipeline.detector.stack import Stack
from pipeline.fitted import State


@dataclass
class Cascade:
    cheap: Stack
    rule: Rule  # the band lies around its boundary
    widths: np.ndarray  # for each class that the cheap members may call, the margin below which they are unsure
    share: float  # of the items that the costly members were asked about, out of fold

    def is_unsure(self, probabilities: np.ndarray) -> np.ndarray:
        return self.rule.margins(probabilities) < self.widths[self.rule.decide(probabilities)]

    def state(self) -> State:
        return vars(self) | {"cheap": vars(self.cheap), "rule": vars(self.rule)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Stack(**state["cheap"]), Rule(**state["rule"]), state["widths"], state["share"])
