"""A classifier on scaled views, or on an autoencoder's latent of them (Algorithm 3)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pipeline.autoencoders.table import AUTOENCODERS, autoencoder_class
from pipeline.classifiers.classifier import Classifier
from pipeline.classifiers.table import CLASSIFIERS, classifier_class, make_classifier
from pipeline.config import COLUMNS_VIEW
from pipeline.detector import features as names
from pipeline.detector.features import Features
from pipeline.detector.members.member import Materials, Member
from pipeline.fitted import State, require_known
from pipeline.matrices import Stacked
from pipeline.views.pretrained import Pretrained
from pipeline.views.scaling import Scaler

if TYPE_CHECKING:
    from pipeline.autoencoders.autoencoder import Autoencoder


@dataclass
class ViewMember(Member):
    scalers: dict[str, Scaler]
    classifier_name: str
    learner: Classifier
    autoencoder_name: str | None = None
    autoencoder: Autoencoder | None = None

    @classmethod
    def candidates(cls, materials: Materials) -> dict[str, ViewMember]:
        return _text_candidates(materials) | _image_candidates(materials)

    @property
    def inputs(self) -> list[str]:
        return list(self.scalers)

    def represent(self, features: Features, rows: np.ndarray, without: str | None = None) -> Stacked:
        """A blanked view is put at zero, which for a dense view is the training mean."""
        views = {name: scaler.transform(features[name][rows]) for name, scaler in self.scalers.items()}
        if without in views:
            views[without] = views[without] * 0
        return Stacked([self.autoencoder.transform(views)] if self.autoencoder else list(views.values()))

    def describe(self) -> str:
        fused = f"{self.autoencoder_name}-{self.autoencoder.latent} of " if self.autoencoder else ""
        return f"{self.classifier_name} on {fused}{', '.join(self.inputs)}"

    def state(self) -> State:
        return {
            "scalers": {name: scaler.state() for name, scaler in self.scalers.items()},
            "classifier": [self.classifier_name, self.learner.state()],
            "autoencoder": self.autoencoder and [self.autoencoder_name, self.autoencoder.state()],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        name, part = state["classifier"]
        scalers = {view: Scaler.from_state(scaler) for view, scaler in state["scalers"].items()}
        member = cls(scalers, name, classifier_class(require_known(name, CLASSIFIERS)).from_state(part))
        if state["autoencoder"]:
            name, part = state["autoencoder"]
            member.autoencoder_name = name
            member.autoencoder = autoencoder_class(require_known(name, AUTOENCODERS)).from_state(part)
        return member


def on_views(
    materials: Materials, views: list[str], classifier: str = "logistic", scaling: str = "balanced", **settings: Any
) -> ViewMember:
    scalers = {name: Scaler(method=scaling).fit(materials.features[name][materials.train]) for name in views}
    return ViewMember(scalers, classifier, make_classifier(classifier, seed=materials.params.seeds[0], **settings))


def probe(materials: Materials) -> ViewMember:
    """Logistic regression on MViR's inputs, pooled."""
    return on_views(materials, [names.POOLED_TOKENS, names.POOLED_IMAGE])


def _as_studied(materials: Materials, views: list[str], cell: dict[str, Any]) -> ViewMember:
    params = materials.params
    return on_views(materials, views, cell["classifier"], params.scaling, recipe=params.grid.recipe)


def _pretrained(materials: Materials) -> list[str]:
    return [name for name in materials.params.text_views if isinstance(materials.views[name], Pretrained)]


def _text_candidates(materials: Materials) -> dict[str, ViewMember]:
    params, pretrained = materials.params, _pretrained(materials)
    found = {names.BASELINE: on_views(materials, [names.WORDS]), "characters": on_views(materials, [names.CHARACTERS])}
    # No member reads columns alone: if it were the only one kept, the detector would read no text and give no verdict.
    if materials.source.column:
        found["columns"] = on_views(materials, [names.WORDS, COLUMNS_VIEW])
    if (cell := materials.chosen_cell("single_views")) and cell["view"] in params.text_views:
        found["single view"] = _as_studied(materials, [cell["view"]], cell)
    if pretrained:
        found["language models"] = on_views(materials, pretrained, "svm")
    runs = [names.WORDS, names.CHARACTERS, names.SHAPES]
    found["text views"] = on_views(materials, [*runs, *(pretrained or params.text_views)])
    cell = materials.chosen_cell(*(f"grid/{name}" for name in params.autoencoders))
    if cell and (state := materials.saved_model(f"grid/{cell['autoencoder']}", cell["latent"])):
        autoencoder = autoencoder_class(cell["autoencoder"]).from_state(state)
        member = _as_studied(materials, list(autoencoder.columns_), cell)
        found["autoencoder"] = replace(member, autoencoder_name=cell["autoencoder"], autoencoder=autoencoder)
    return found


def _image_candidates(materials: Materials) -> dict[str, ViewMember]:
    found: dict[str, ViewMember] = {}
    if names.PAIRS in materials.views:
        found |= {
            "match": on_views(materials, [names.MATCH]),
            "paired text": on_views(materials, [names.PAIRED_TEXT], "svm"),
            "paired image": on_views(materials, [names.PAIRED_IMAGE], "svm"),
            "pair": on_views(materials, [names.PAIRED_TEXT, names.PAIRED_IMAGE, names.AGREEMENT]),
        }
    if names.REGIONS in materials.views:
        found["image"] = on_views(materials, [names.POOLED_IMAGE], "svm")
        # The tokens are computed for MViR alone.
        if names.TOKENS in materials.views:
            found["probe"] = probe(materials)
        pooled = [name for name in (names.POOLED_TOKENS, names.POOLED_IMAGE) if name in materials.features]
        found["all views"] = on_views(materials, [names.CHARACTERS, *_pretrained(materials), *pooled])
    return found
