"""What the members' candidates are made from: every view with its features, and the studies' choices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline import layout
from pipeline.detector import features as names
from pipeline.detector.features import Features
from pipeline.device import Hardware
from pipeline.fitted import State
from pipeline.store.features import load_features, load_manifest
from pipeline.store.state import load_state
from pipeline.studies.results import Results, choose, results_folder
from pipeline.studies.study import Study
from pipeline.views.cached_runner import CachedRunner
from pipeline.views.filling import load_view
from pipeline.views.kinds import INPUT_KINDS
from pipeline.views.ngrams import Ngrams
from pipeline.views.pretrained import Pretrained
from pipeline.views.view import View, features_of


@dataclass
class FeatureStore:
    """Every view that a candidate may read, with its features for every item. A dataset's targets share it."""

    study: Study
    views: dict[str, View] = field(default_factory=dict)
    features: Features = field(default_factory=dict)

    def __post_init__(self) -> None:
        dataset = self.study.dataset
        for name in self.study.view_names:
            self.views[name] = self.study.fitted(name)
            self.features[name] = self.study.stored(name)
        language = dataset.source.language
        self.add(names.WORDS, Ngrams(language=language, unit="word"))
        self.add(names.CHARACTERS, Ngrams(language=language, unit="character"))
        self.add(names.SHAPES, Ngrams(language=language, unit="shape"))
        for name, kind in zip((names.TOKENS, names.REGIONS, names.PAIRS), INPUT_KINDS, strict=True):
            if "skipped" not in load_manifest(folder := layout.FEATURES / dataset.name / kind):
                self.views[name], self.features[name] = load_view(folder), load_features(folder)
        self.features = names.with_derived(self.features)

    def add(self, name: str, view: View) -> None:
        if name in self.views:
            return
        if isinstance(view, Pretrained):
            view.runner = CachedRunner(self.study.executor)
        inputs = view.read(self.study.dataset.contents)
        self.views[name] = view.fit([inputs[row] for row in self.study.dataset.learned_rows])
        self.features[name] = features_of(view, name, inputs)


class TargetMaterials:
    """The `Materials` of one target."""

    def __init__(self, store: FeatureStore, target: str) -> None:
        self.store, self.study, self.source, self.target = store, store.study, store.study.dataset.source, target
        self.params, self.views, self.features = store.study.params, store.views, store.features
        self.train: np.ndarray = store.study.dataset.rows["train"]

    @property
    def hardware(self) -> Hardware:
        return self.study.executor.hardware

    def add_view(self, name: str, view: View) -> None:
        self.store.add(name, view)

    def chosen_cell(self, *stages: str) -> dict[str, Any] | None:
        return choose(Results.of(self.study.dataset.name, *stages).cells(self.target), self.params.choose_by)

    def saved_model(self, stage: str, name: str | int | None = None) -> State | None:
        file = results_folder(self.study.dataset.name, stage) / f"model-{name or self.target}.safetensors"
        return load_state(file) if file.exists() else None
