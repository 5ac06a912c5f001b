"""What the members' candidates are made from: every view with its features, and the studies' choices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline import layout
from pipeline.detector import features as names
from pipeline.detector.features import Features
from pipeline.detector.style import without_style
from pipeline.device import Hardware
from pipeline.fitted import State
from pipeline.items.items import Items
from pipeline.store.features import load_features
from pipeline.store.manifests import load_manifest
from pipeline.store.state import load_state
from pipeline.studies.results import Results, choose, results_folder
from pipeline.studies.study import Study
from pipeline.tuning.plan import tokens_to_tune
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
    items: Items = field(init=False)  # as the detector reads them

    def __post_init__(self) -> None:
        dataset, ignore_style = self.study.dataset, self.study.params.detector.ignore_style
        self.items = without_style(dataset.contents) if ignore_style else dataset.contents
        for name in self.study.view_names:
            self.views[name] = self.study.fitted(name)
            self.features[name] = self.study.stored(name)
        for name, kind in zip((names.TOKENS, names.REGIONS, names.PAIRS), INPUT_KINDS, strict=True):
            if "skipped" not in load_manifest(folder := layout.FEATURES / dataset.name / kind):
                self.views[name], self.features[name] = load_view(folder), load_features(folder)
        if ignore_style and (tokens := tokens_to_tune(self.study.params, dataset.source.language)):
            pooled = self.views[self.study.params.tuning.view]
            assert isinstance(pooled, Pretrained)
            pooled.share_pass([tokens.fit([])])
        # The stored views stay as they were fitted, since the autoencoders were fitted on their columns.
        for name, view in self.views.items():
            if ignore_style and view.column in ("text", "post"):
                self.features[name] = features_of(self._cached(view), name, view.read(self.items))
        language = dataset.source.language
        self.add(names.WORDS, Ngrams(language=language, unit="word"))
        self.add(names.CHARACTERS, Ngrams(language=language, unit="character"))
        self.add(names.SHAPES, Ngrams(language=language, unit="shape"))
        self.features = names.with_derived(self.features)

    def add(self, name: str, view: View) -> None:
        if name in self.views:
            return
        inputs = self._cached(view).read(self.items)
        self.views[name] = view.fit([inputs[row] for row in self.study.dataset.learned_rows])
        self.features[name] = features_of(view, name, inputs)

    def _cached(self, view: View) -> View:
        if isinstance(view, Pretrained):
            view.runner = CachedRunner(self.study.executor)
        return view


class TargetMaterials:
    """The `Materials` of one target."""

    def __init__(self, store: FeatureStore, target: str) -> None:
        self.store, self.study, self.source, self.target = store, store.study, store.study.dataset.source, target
        self.params, self.views, self.features = store.study.params, store.views, store.features
        self.classes = store.study.dataset.targets[target]
        self.train: np.ndarray = store.study.dataset.rows["train"]

    @property
    def hardware(self) -> Hardware:
        return self.study.executor.hardware

    @property
    def local_device(self) -> str:
        return "cpu" if self.params.compute.scheduler else self.hardware.device

    def add_view(self, name: str, view: View) -> None:
        self.store.add(name, view)

    def chosen_cell(self, *stages: str) -> dict[str, Any] | None:
        return choose(Results.of(self.study.dataset.name, *stages).cells(self.target), self.params.choose_by)

    def saved_model(self, stage: str, name: str | int | None = None) -> State | None:
        file = results_folder(self.study.dataset.name, stage) / f"model-{name or self.target}.safetensors"
        return load_state(file) if file.exists() else None
