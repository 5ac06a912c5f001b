"""MViR, on its own or correcting the probe."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from sklearn.base import clone

from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.groups import grouped_folds
from pipeline.classifiers.logistic import Logistic
from pipeline.detector.features import REGIONS, TOKENS, Features
from pipeline.detector.members import views
from pipeline.detector.members.member import Materials, Member
from pipeline.detector.members.views import ViewMember
from pipeline.detector.tops import Top
from pipeline.device import Hardware, detect
from pipeline.fitted import Fitted, State
from pipeline.matrices import Stacked
from pipeline.progress import progress
from pipeline.views.view import View

# These import torch, which a run without MViR need not wait for.
if TYPE_CHECKING:
    from pipeline.mvir.model import MViR
    from pipeline.mvir.posts import Posts

PROBE_FOLDS = 5
# Together they cost two trainings on all the rows, where five folds and a refit cost five.
TUNED_FOLDS = 3
# About this many training items show how MViR answers on average.
USUAL_ROWS = 256


@dataclass
class PostRows:
    """Some rows of the posts, with what the probe reads of them. With no posts, MViR is blanked."""

    posts: Posts | None
    rows: np.ndarray
    pooled: Stacked | None

    def __getitem__(self, rows: np.ndarray) -> PostRows:
        return PostRows(self.posts, self.rows[rows], None if self.pooled is None else self.pooled[rows])


@dataclass(eq=False, repr=False)
class MvirLearner(Fitted):
    model: "MViR"  # noqa: UP037 - scikit-learn evaluates the annotations of a constructor
    probe: Classifier | None
    hardware: Hardware = field(default_factory=Hardware)
    # Its mean log-probabilities in training, which stand for it when it is blanked. Detectors of format 1 kept none.
    usual: np.ndarray | None = None

    def tuned(self, features: PostRows, labels: np.ndarray, groups: np.ndarray) -> Self:
        if not (self.probe and features.pooled):
            return self
        return replace(self, probe=self.probe.tuned(features.pooled, labels, groups))

    def fit(self, features: PostRows, labels: np.ndarray, groups: np.ndarray) -> Self:
        assert features.posts is not None
        prior = None
        if self.probe and features.pooled:
            # MViR learns what the probe gets wrong on items that it has not seen.
            prior, pooled = np.zeros((len(features.posts.tokens), self.model.classes)), features.pooled
            folds = grouped_folds(labels, groups, PROBE_FOLDS, self.model.seed)
            for held in (folds == number for number in np.unique(folds)):
                fitted = clone(self.probe).fit(pooled[~held], labels[~held], groups[~held])
                prior[features.rows[held]] = fitted.log_probabilities(pooled[held], self.model.classes)
            self.probe.fit(pooled, labels, groups)
        with progress("MViR", self.model.epochs, "epoch") as bar:
            self.model.fit(
                features.posts, features.rows, labels, prior=prior, hardware=self.hardware, on_epoch=bar.update
            )
        if not self.probe:
            sample = features[np.arange(0, len(labels), math.ceil(len(labels) / USUAL_ROWS))]
            self.usual = self.log_probabilities(sample, self.model.classes).mean(axis=0)
        return self

    def log_probabilities(self, features: PostRows, classes: int) -> np.ndarray:
        answers = np.zeros((len(features.rows), classes))
        if self.probe and features.pooled:
            answers = self.probe.log_probabilities(features.pooled, classes)
        if features.posts is None:
            return answers if self.usual is None else answers + self.usual
        prior = np.zeros((len(features.posts.tokens), classes))
        prior[features.rows] = answers
        return self.model.log_probabilities(features.posts, features.rows, prior, self.hardware.device)

    def state(self) -> State:
        probe = self.probe and self.probe.state()
        return {"mvir": self.model.state(), "probe": probe, "usual": self.usual, **vars(self.hardware)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        from pipeline.mvir.model import MViR

        probe = state["probe"] and Logistic.from_state(state["probe"])
        return cls(MViR.from_state(state["mvir"]), probe, Hardware(state["device"], state["precision"]), state["usual"])


@dataclass
class MvirMember(Member):
    single_threaded: ClassVar[bool] = False

    learner: MvirLearner
    probe: ViewMember | None = None  # it represents the items for the learner's probe
    text_top: Top | None = None
    image_top: Top | None = None
    averaged_folds: int | None = None
    device: str = "cpu"  # where an average of folds answers

    @classmethod
    def candidates(cls, materials: Materials) -> dict[str, Self]:
        """Set to run for as many epochs as validation chose in its own stage."""
        if not (state := materials.saved_model("mvir")):
            return {}
        from pipeline.mvir.model import MViR

        model = MViR(**state["settings"] | {"epochs": state["learned"]["epoch_"]})
        probe = views.probe(materials) if materials.params.mvir.residual else None
        member = cls(MvirLearner(model, probe.learner if probe else None, materials.hardware), probe)
        member._find_tops(materials.views)
        # A tuned epoch costs several frozen ones. A probe's folds cannot be averaged.
        if member.text_top and not probe:
            member.averaged_folds = TUNED_FOLDS
            member.device = materials.local_device
        return {"mvir": member}

    def _find_tops(self, views: Mapping[str, View]) -> None:
        self.text_top, self.image_top = Top.above(views[TOKENS]), Top.above(views[REGIONS])

    def attach(self, views: Mapping[str, View], device: str) -> None:
        self._find_tops(views)
        self.learner.hardware = detect(device, "float32")

    def averaged(self, states: Sequence[State]) -> Self:
        model = self.learner.model.averaged([state["mvir"] for state in states])
        usual = np.mean([state["usual"] for state in states], axis=0)
        return self.with_learner(MvirLearner(model, None, Hardware(self.device), usual))

    @property
    def inputs(self) -> list[str]:
        return [TOKENS, REGIONS, *(self.probe.inputs if self.probe else [])]

    def represent(self, features: Features, rows: np.ndarray, without: str | None = None) -> PostRows:
        from pipeline.mvir.posts import Posts

        # MViR reads its two inputs as one, so it cannot be asked without either.
        posts = (
            None if without == REGIONS else Posts(features[TOKENS], features[REGIONS], self.text_top, self.image_top)
        )
        return PostRows(posts, rows, self.probe.represent(features, rows, without) if self.probe else None)

    def describe(self) -> str:
        notes = [", tuning its backbones" if self.text_top else "", ", correcting the probe" if self.probe else ""]
        return f"MViR with {self.learner.model.views} views{''.join(notes)}"

    def state(self) -> State:
        probe = self.probe and self.learner.probe and self.probe.with_learner(self.learner.probe).state()
        return {"mvir": self.learner.model.state(), "probe": probe, "usual": self.learner.usual}

    @classmethod
    def from_state(cls, state: State) -> Self:
        from pipeline.mvir.model import MViR

        probe = ViewMember.from_state(state["probe"]) if state["probe"] else None
        model = MViR.from_state(state["mvir"])
        return cls(MvirLearner(model, probe.learner if probe else None, usual=state.get("usual")), probe)
