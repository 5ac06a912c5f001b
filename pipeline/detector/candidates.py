"""The short list: one candidate for each family, from the simplest to the costliest."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline import layout
from pipeline.autoencoders.table import autoencoder_class
from pipeline.classifiers.table import make_classifier
from pipeline.detector import members
from pipeline.detector.members import Features, ViewModel
from pipeline.store.features import load_features, load_manifest
from pipeline.store.state import load_state
from pipeline.studies import grid
from pipeline.studies.results import Results, choose, results_folder
from pipeline.studies.study import Study
from pipeline.views.building import load_view
from pipeline.views.kinds import INPUT_KINDS
from pipeline.views.ngrams import Ngrams
from pipeline.views.pretrained import Pretrained
from pipeline.views.scaling import Scaler
from pipeline.views.view import View

BASELINE, FUSED, PROBE, MVIR = "baseline", "fused latent", "probe", "mvir"


@dataclass
class Shelf:
    """Every view that a candidate may read, with its features for every item."""

    study: Study
    views: dict[str, View] = field(default_factory=dict)
    features: Features = field(default_factory=dict)

    def __post_init__(self) -> None:
        dataset = self.study.dataset
        for name in self.study.params.text_views:
            self.views[name] = load_view(layout.view_folder(dataset.name, name))
            self.features[name] = self.study.stored(name)
        texts = dataset.items["text"].to_list()
        for name, unit in ((members.WORDS, "word"), (members.CHARACTERS, "character"), (members.SHAPES, "shape")):
            view = Ngrams(language=dataset.source.language, unit=unit)  # type: ignore[arg-type]
            self.views[name] = view.fit([texts[row] for row in self.known])
            self.features[name] = view.transform(texts)
        for name, kind in zip((members.TOKENS, members.REGIONS, members.PAIRS), INPUT_KINDS, strict=True):
            if "skipped" not in load_manifest(folder := layout.FEATURES / dataset.name / kind):
                self.views[name], self.features[name] = load_view(folder), load_features(folder)
        self.features = members.with_derived(self.features)

    @property
    def known(self) -> np.ndarray:
        """The rows that the detector learns from."""
        return np.union1d(self.study.dataset.rows["train"], self.study.dataset.rows["valid"])

    @property
    def _deep(self) -> list[str]:
        return [name for name in self.study.params.text_views if isinstance(self.views[name], Pretrained)]

    def _model(
        self, names: list[str], classifier: str = "logistic", scaling: str = "balanced", **more: Any
    ) -> ViewModel:
        train = self.study.dataset.rows["train"]
        scalers = {name: Scaler(method=scaling).fit(self.features[name][train]) for name in names}
        return ViewModel(scalers, classifier, make_classifier(classifier, seed=self.study.params.seeds[0], **more))

    def _chosen(self, target: str, *stages: str) -> dict[str, Any] | None:
        return choose(Results.of(self.study.dataset.name, *stages).cells(target), self.study.params.choose_by)

    def _as_studied(self, names: list[str], cell: dict[str, Any]) -> ViewModel:
        params = self.study.params
        return self._model(names, cell["classifier"], params.scaling, recipe=params.grid.recipe)

    def _fused(self, target: str) -> ViewModel | None:
        cell = self._chosen(target, *(f"grid/{name}" for name in self.study.params.autoencoders))
        if not cell:
            return None
        name = cell["autoencoder"]
        file = grid.model_file(results_folder(self.study.dataset.name, f"grid/{name}"), cell["latent"])
        autoencoder = autoencoder_class(name).from_state(load_state(file))
        model = self._as_studied(list(autoencoder.columns_), cell)
        model.autoencoder_name, model.autoencoder = name, autoencoder
        return model

    def text_candidates(self, target: str) -> dict[str, ViewModel]:
        single, fused = self._chosen(target, "single_views"), self._fused(target)
        names, deep = self.study.params.text_views, self._deep
        found = {
            BASELINE: self._model([members.WORDS]),
            "characters": self._model([members.CHARACTERS]),
            "single view": single and self._as_studied([single["view"]], single),
            "language models": deep and self._model(deep, "svm"),
            "text views": self._model([members.WORDS, members.CHARACTERS, members.SHAPES, *(deep or names)]),
            FUSED: fused,
        }
        return {name: model for name, model in found.items() if isinstance(model, ViewModel)}

    def image_candidates(self) -> dict[str, ViewModel]:
        found: dict[str, ViewModel] = {}
        if members.PAIRS in self.views:
            found |= {
                "match": self._model([members.MATCH]),
                "paired text": self._model([members.PAIRED_TEXT], "svm"),
                "paired image": self._model([members.PAIRED_IMAGE], "svm"),
                "pair": self._model([members.PAIRED_TEXT, members.PAIRED_IMAGE, members.AGREEMENT]),
            }
        if members.REGIONS in self.views:
            pooled = [members.POOLED_TOKENS, members.POOLED_IMAGE]
            found |= {
                "image": self._model([members.POOLED_IMAGE], "svm"),
                PROBE: self._model(pooled),
                "all views": self._model([members.CHARACTERS, *self._deep, *pooled]),
            }
        return found
