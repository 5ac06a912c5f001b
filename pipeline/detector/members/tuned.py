"""A few layers of a language model, trained on the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pipeline.detector.features import TUNED_LAYERS, Features
from pipeline.detector.members.member import Materials, Member
from pipeline.fitted import State
from pipeline.tuning.batches import TokenRows
from pipeline.tuning.learner import TunedLayers
from pipeline.tuning.plan import TUNED, layers_to_tune, tokens_to_tune
from pipeline.views.pretrained import Tokens
from pipeline.views.view import View


@dataclass
class TunedMember(Member):
    single_threaded: ClassVar[bool] = False

    learner: TunedLayers
    averaged_folds: int
    device: str = "cpu"  # where the average answers

    @classmethod
    def candidates(cls, materials: Materials) -> dict[str, Self]:
        params = materials.params
        if not (tokens := tokens_to_tune(params, materials.source.language)):
            return {}
        materials.add_view(TUNED_LAYERS, tokens)
        learner = TunedLayers(
            **params.tuning.model_dump(include={"epochs", "batch_size", "learning_rate"}),
            layers=len(layers_to_tune(params.tuning, tokens.model_name)),
            classes=len(materials.classes),
            seed=params.seeds[0],
            hardware=materials.hardware,
        )
        member = cls(learner, params.tuning.folds, materials.local_device)
        member._read_from(materials.views)
        return {TUNED: member}

    def _read_from(self, views: Mapping[str, View]) -> None:
        tokens = views[TUNED_LAYERS]
        assert isinstance(tokens, Tokens)
        self.learner.backbone = tokens.backbone

    def attach(self, views: Mapping[str, View], device: str) -> None:
        self._read_from(views)
        self.learner.device = device

    @property
    def inputs(self) -> list[str]:
        return [TUNED_LAYERS]

    def represent(self, features: Features, rows: np.ndarray, without: str | None = None) -> TokenRows:
        return TokenRows(features[TUNED_LAYERS], rows, blanked=without == TUNED_LAYERS)

    def averaged(self, states: Sequence[State]) -> Self:
        return self.with_learner(replace(self.learner, hardware=None, device=self.device).averaged(states))

    def describe(self) -> str:
        backbone = self.learner.backbone
        assert backbone and backbone.layer
        return f"layers {backbone.layer + 1} to {backbone.layer + self.learner.layers} of {backbone.model}, tuned"

    def state(self) -> State:
        return {"learner": self.learner.state(), "folds": self.averaged_folds}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(TunedLayers.from_state(state["learner"]), state["folds"])
