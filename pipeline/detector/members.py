"""The models that a detector can be made of. Each gives log-probabilities from named features."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.autoencoders.table import AUTOENCODERS, autoencoder_class
from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.table import CLASSIFIERS, classifier_class
from pipeline.errors import UserError
from pipeline.fitted import State
from pipeline.matrices import Ragged, RegionSet, Stacked
from pipeline.views.scaling import Scaler

# Features beside those of `text_views`, whose names cannot hold a space.
WORDS, CHARACTERS, SHAPES = "word runs", "character runs", "shape runs"
TOKENS, REGIONS = "text tokens", "image regions"
POOLED_TOKENS, POOLED_IMAGE = "pooled tokens", "pooled image"
PAIRS, PAIRED_TEXT, PAIRED_IMAGE = "text-image pairs", "paired text", "paired image"
MATCH, AGREEMENT = "text-image match", "text-image agreement"


def _agreement(pairs: np.ndarray) -> np.ndarray:
    return np.multiply(*np.hsplit(pairs, 2))


# Features that are worked out from a view's output: that view, and how.
DERIVED: dict[str, tuple[str, Callable[[Any], np.ndarray]]] = {
    POOLED_TOKENS: (TOKENS, Ragged.means),
    POOLED_IMAGE: (REGIONS, RegionSet.means),
    PAIRED_TEXT: (PAIRS, lambda pairs: np.hsplit(pairs, 2)[0]),
    PAIRED_IMAGE: (PAIRS, lambda pairs: np.hsplit(pairs, 2)[1]),
    AGREEMENT: (PAIRS, _agreement),
    MATCH: (PAIRS, lambda pairs: _agreement(pairs).sum(axis=1, keepdims=True)),
}

Features = dict[str, Any]


def views_behind(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(DERIVED[name][0] if name in DERIVED else name for name in names))


def with_derived(features: Features, wanted: Container[str] = DERIVED) -> Features:
    return features | {
        name: derive(features[view]) for name, (view, derive) in DERIVED.items() if name in wanted and view in features
    }


@dataclass
class ViewModel:
    """Scaled views, then an autoencoder's encoders if it has them (Algorithm 3), then a classifier."""

    scalers: dict[str, Scaler]
    classifier_name: str
    classifier: Classifier
    autoencoder_name: str | None = None
    autoencoder: Any = None

    @property
    def inputs(self) -> list[str]:
        return list(self.scalers)

    def represent(self, features: Features, rows: np.ndarray, without: str | None = None) -> Stacked:
        """`without` names a view to put at zero, which for a dense view is the training mean."""
        views = {name: scaler.transform(features[name][rows]) for name, scaler in self.scalers.items()}
        if without in views:
            views[without] = views[without] * 0
        return Stacked([self.autoencoder.transform(views)] if self.autoencoder else list(views.values()))

    def log_probabilities(
        self, features: Features, rows: np.ndarray, classes: int, without: str | None = None
    ) -> np.ndarray:
        return self.classifier.log_probabilities(self.represent(features, rows, without), classes)

    def describe(self) -> str:
        fused = f"{self.autoencoder_name}-{self.autoencoder.latent} of " if self.autoencoder else ""
        return f"{self.classifier_name} on {fused}{', '.join(self.inputs)}"

    def state(self) -> State:
        return {
            "scalers": {name: scaler.state() for name, scaler in self.scalers.items()},
            "classifier": [self.classifier_name, self.classifier.state()],
            "autoencoder": self.autoencoder and [self.autoencoder_name, self.autoencoder.state()],
        }


@dataclass
class MvirModel:
    model: Any
    probe: ViewModel | None = field(default=None)  # the model that MViR corrects, if it was trained so

    @property
    def inputs(self) -> list[str]:
        return [TOKENS, REGIONS, *(self.probe.inputs if self.probe else [])]

    def log_probabilities(
        self, features: Features, rows: np.ndarray, classes: int, without: str | None = None
    ) -> np.ndarray:
        from pipeline.mvir.posts import Posts

        prior = np.zeros((len(features[TOKENS]), classes))
        if self.probe:
            prior[rows] = self.probe.log_probabilities(features, rows, classes, without)
        # MViR reads its two inputs as one, so it cannot be asked without either.
        if without == REGIONS:
            return prior[rows]
        return self.model.log_probabilities(Posts(features[TOKENS], features[REGIONS]), rows, prior)

    def describe(self) -> str:
        return f"MViR with {self.model.views} views" + (", correcting the probe" if self.probe else "")

    def state(self) -> State:
        return {"mvir": self.model.state(), "probe": self.probe and self.probe.state()}


Member = ViewModel | MvirModel


def member_from_state(state: State) -> Member:
    if "mvir" not in state:
        return _view_model(state)
    from pipeline.mvir.model import MViR

    return MvirModel(MViR.from_state(state["mvir"]), state["probe"] and _view_model(state["probe"]))


def require_known(name: str, table: dict[str, str]) -> str:
    if name not in table:
        raise UserError(
            f"This detector uses {name!r}, which this copy of Veriview does not have. In the workspace "
            "that made it, run `python -m pipeline` in place of `veriview`."
        )
    return name


def _view_model(state: State) -> ViewModel:
    name, part = state["classifier"]
    scalers = {view: Scaler.from_state(scaler) for view, scaler in state["scalers"].items()}
    member = ViewModel(scalers, name, classifier_class(require_known(name, CLASSIFIERS)).from_state(part))
    if state["autoencoder"]:
        name, part = state["autoencoder"]
        member.autoencoder_name = name
        member.autoencoder = autoencoder_class(require_known(name, AUTOENCODERS)).from_state(part)
    return member
