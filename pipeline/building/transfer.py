"""A dataset's detector and baseline on another dataset's test split, less the items that they have met."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline import layout
from pipeline.detector.model import Detector
from pipeline.detector.saving import load_detector
from pipeline.executor import Executor
from pipeline.items.dataset import Dataset, class_numbers
from pipeline.items.items import Items
from pipeline.statistics.significance import score_columns
from pipeline.studies.results import results_folder
from pipeline.views.cached_runner import CachedRunner

# Items scored at once. It bounds memory.
CHUNK = 4096


def baseline_folder(dataset: str, target: str) -> Path:
    return results_folder(dataset, "detector") / f"baseline-{target}"


@dataclass
class Trained:
    """A target's saved detector, and the baseline that learned from the same rows."""

    detector: Detector
    baseline: Detector

    @classmethod
    def load(cls, dataset: str, target: str, executor: Executor) -> Self:
        folders = (layout.MODELS / dataset / target, baseline_folder(dataset, target))
        detector, baseline = (load_detector(folder, executor.settings.device) for folder in folders)
        # The other dataset's views have often put its items through the same backbones.
        detector.use(CachedRunner(executor))
        return cls(detector, baseline)

    def scores_on(self, dataset: Dataset, target: str) -> list[dict[str, Any]]:
        """A row for each method."""
        items = self.detector.as_prepared(dataset.contents.take(dataset.rows["test"]))
        assert self.detector.memory
        is_new = np.array([not (seen and seen.learned) for seen in self.detector.memory.recall(items)])
        overlap, classes = {"overlap": int((~is_new).sum())}, self.detector.classes
        if not is_new.any():
            return [overlap | {"note": "Every test item copies or retells one that the detector learned from."}]
        new = items.take(np.flatnonzero(is_new))
        truth = class_numbers(dataset.items[target].gather(dataset.rows["test"][is_new]), classes)
        predictions = {
            "detector": _predicted(self.detector, new),
            "baseline": _predicted(self.baseline, new),
            "majority": np.full(len(truth), np.bincount(truth).argmax()),
        }
        groups = dataset.groups("test")[is_new]
        return [
            {"method": method, "items": len(truth)} | overlap | score_columns(truth, predicted, groups, len(classes))
            for method, predicted in predictions.items()
        ]


def _predicted(detector: Detector, items: Items) -> np.ndarray:
    chunks = (items.take(range(len(items))[start : start + CHUNK]) for start in range(0, len(items), CHUNK))
    return np.concatenate([detector.decide(detector.assess(chunk).probabilities) for chunk in chunks])
