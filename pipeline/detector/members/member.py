"""What a detector asks of a member, and what a member is offered while the detector is built."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from pipeline.config import Params, Source
from pipeline.detector.features import Features
from pipeline.device import Hardware
from pipeline.fitted import Learner, Rows, State
from pipeline.matrices import Stacked
from pipeline.views.view import View


class Materials(Protocol):
    """What the feature store and the studies hold for one target."""

    params: Params
    source: Source
    classes: list[str]
    views: dict[str, View]
    features: Features  # of every item
    train: np.ndarray  # the rows to fit on whatever sees no label, such as a scaler

    @property
    def hardware(self) -> Hardware: ...

    @property
    def local_device(self) -> str:
        """Where a member answers on this machine, whose hardware is not a cluster's."""

    def add_view(self, name: str, view: View) -> None:
        """Fits a view that the store lacks on the detector's rows, and gives every item its features."""

    def chosen_cell(self, *stages: str) -> dict[str, Any] | None:
        """The row that validation prefers among these stages' results."""

    def saved_model(self, stage: str, name: str | int | None = None) -> State | None:
        """A model that a stage kept. With no name, the one for this target."""


class Member(Protocol):
    """A way to represent items, which sees no label, and a learner that is fitted on that inside folds."""

    # Whether its learner is quick enough to train on one thread, with the other folds beside it.
    single_threaded: ClassVar[bool] = True

    learner: Any  # a Learner of whatever `represent` gives
    # A learner that is too costly to refit is trained on this many folds alone, and `averaged` joins those.
    averaged_folds: int | None = None

    @classmethod
    def candidates(cls, materials: Materials) -> Mapping[str, Member]:
        """Untrained members of this kind that are worth trying, by name, from the simplest to the costliest."""

    @property
    def inputs(self) -> Sequence[str]:
        """The names of the features that it reads."""

    def represent(self, features: Features, rows: np.ndarray, without: str | None = None) -> Rows:
        """What the learner reads. `without` names an input to blank, which shows that input's share in a decision."""
        return Stacked([features[name][rows] * (name != without) for name in self.inputs])

    def averaged(self, states: Sequence[State]) -> Self:
        """The member made of its folds' fitted learners. Only one with `averaged_folds` is asked."""
        raise TypeError(f"{type(self).__name__} does not average its folds.")

    def attach(self, views: Mapping[str, View], device: str) -> None:
        """Tells a member that was just loaded of the detector's views, and of the device that the user asked for."""
        return

    def describe(self) -> str: ...

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...

    def with_learner(self, learner: Learner) -> Self:
        member = copy(self)
        member.learner = learner
        return member
