"""Fills a view's folder in the feature store, and reads it back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.executor import Executor
from pipeline.fitted import State
from pipeline.items.dataset import Dataset
from pipeline.store.features import FITTED, save_features
from pipeline.store.state import load_state, save_state
from pipeline.store.units import Unit
from pipeline.views.backbone import local_path, local_revision
from pipeline.views.cached_runner import CachedRunner
from pipeline.views.kinds import kind_of, view_from_state, view_state
from pipeline.views.pretrained import Pretrained
from pipeline.views.view import View, features_of


def load_view(folder: Path) -> View:
    return view_from_state(load_state(folder / FITTED))


def fit_view(view: View, inputs: Sequence[Any], files: str | None) -> State:
    """`files` is a hash of what the view reads from disk, so that the unit's name follows it."""
    return view.fit(inputs).state()


def build_view(view: View, dataset: Dataset, folder: Path, executor: Executor, later: View | None = None) -> None:
    """Fits on the training split, and stores every item's features beside the fitted view.

    `later` is a view that a later stage will need. If the same pass gives its output, the cache keeps that too.
    """
    inputs = view.read(dataset.contents)
    training = [inputs[row] for row in dataset.rows["train"]]
    if isinstance(view, Pretrained):
        view.runner = CachedRunner(executor)
        view.fit(training).share_pass([later.fit(training)] if later else [])
    else:
        file = local_path(source) if (source := getattr(view, "pretrained", None)) else None
        unit = Unit(fit_view, {"view": view, "inputs": training, "files": file and local_revision(file)})
        # A cluster's workers cannot see this machine's files.
        fitter = Executor(work=executor.work) if source else executor
        view = view.from_state(fitter.one(unit, "Fitting"))
    features = features_of(view, folder.name, inputs)
    save_features(folder, features, {"kind": kind_of(view), "items": len(inputs)} | view.facts())
    save_state(folder / FITTED, view_state(view))
