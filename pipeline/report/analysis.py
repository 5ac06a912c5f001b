"""One target's results, gathered: what validation chose, how sure each score is, and which leads are real."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pipeline.config import Params
from pipeline.datasets.dataset import Dataset
from pipeline.store.atomic import read_json
from pipeline.studies.results import Results, choose, results_folder
from pipeline.studies.scores import METRICS, metric, tallies
from pipeline.studies.significance import holm, interval, paired_test

LEVEL = 0.05
# The methods of summary.json.
HEADLINES = ("majority", "baseline", "single_view", "grid", "subset", "probe", "mvir", "detector")
TITLES = {
    "majority": "Majority class",
    "baseline": "TF-IDF baseline",
    "single_view": "Chosen single view",
    "grid": "Chosen autoencoder",
    "subset": "Chosen subset of views",
    "probe": "Probe",
    "mvir": "MViR",
    "detector": "Detector",
    "side_by_side": "Views side by side",
    "pca": "PCA",
    "all_views": "All views in the subsets' autoencoder",
    "all_views_alike": "All views, with that subset's classifier",
    "refitted_baseline": "TF-IDF baseline, on the detector's rows",
}
# Each pair learned from the same rows.
CLAIMS = (
    ("detector", "refitted_baseline"),
    ("grid", "majority"),
    ("grid", "baseline"),
    ("grid", "single_view"),
    ("grid", "side_by_side"),
    ("grid", "pca"),
    ("subset", "all_views"),
    ("subset", "all_views_alike"),
    ("mvir", "probe"),
)
MVIR_STAGES = ("mvir", "mvir_ablations", "mvir_layers", "mvir_views")


def stage_results(dataset: str, params: Params) -> dict[str, Results]:
    names = ("baselines", "single_views", "references", "subsets", "probe", *MVIR_STAGES, "detector")
    grid = Results.of(dataset, *(f"grid/{name}" for name in params.autoencoders))
    return {"grid": grid} | {name: Results.of(dataset, name) for name in names}


@dataclass
class Method:
    row: dict[str, Any]
    predicted: np.ndarray  # (seeds, test items)


@dataclass
class Claim:
    lead: float
    p: float  # adjusted for all the claims about this target

    @property
    def is_real(self) -> bool:
        return self.p < LEVEL


@dataclass
class Analysis:
    dataset: Dataset
    params: Params
    results: dict[str, Results]
    target: str

    @property
    def classes(self) -> list[str]:
        return self.dataset.targets[self.target]

    @property
    def by(self) -> str:
        return self.params.choose_by

    @property
    def truth(self) -> np.ndarray:
        return self.dataset.labels(self.target, "test")

    def cells(self, stage: str, **settings: Any) -> pl.DataFrame:
        """Those that did not fail."""
        cells = self.results[stage].cells(self.target, **settings)
        return cells if cells.is_empty() else cells.filter(pl.col("error").is_null())

    def chosen(self, stage: str, **settings: Any) -> Method | None:
        row = choose(self.cells(stage, **settings), self.by)
        return Method(row, self.results[stage].predicted(self.target, row["cell"], self.classes)) if row else None

    @cached_property
    def methods(self) -> dict[str, Method]:
        subset, every = self.chosen("subsets"), len(self.params.text_views)
        found = {
            "majority": self.chosen("baselines", cell="majority"),
            "baseline": self.chosen("baselines", cell="baseline/logistic"),
            "single_view": self.chosen("single_views"),
            "side_by_side": self.chosen("references", reference="side_by_side"),
            "pca": self.chosen("references", reference="pca"),
            "grid": self.chosen("grid"),
            "all_views": self.chosen("subsets", size=every),
            "subset": subset,
            "all_views_alike": subset and self.chosen("subsets", size=every, classifier=subset.row["classifier"]),
            "probe": self.chosen("probe"),
            "mvir": self.chosen("mvir"),
            "refitted_baseline": self.chosen("detector", cell="baseline"),
            "detector": self.chosen("detector", cell="detector"),
        }
        return {name: method for name, method in found.items() if method}

    @cached_property
    def intervals(self) -> dict[str, dict[str, list[float]]]:
        groups, size = self.dataset.groups("test"), len(self.classes)
        return {
            name: {score: interval(score, self.truth, method.predicted, groups, size) for score in METRICS}
            for name, method in self.methods.items()
        }

    @cached_property
    def without_leaks(self) -> dict[str, dict[str, float]]:
        """Scores on the test items that have no copy in train or valid. Empty if none has."""
        clean = ~self.dataset.items["leaked"].to_numpy()[self.dataset.rows["test"]]
        if clean.all() or not clean.any():
            return {}
        counts = {
            name: np.stack([tallies(self.truth[clean], own[clean], len(self.classes)) for own in method.predicted])
            for name, method in self.methods.items()
        }
        return {name: {score: float(metric(score, own).mean()) for score in METRICS} for name, own in counts.items()}

    def compare(self, pairs: list[tuple[Method, Method]]) -> list[Claim]:
        groups, size = self.dataset.groups("test"), len(self.classes)
        tests = [paired_test(self.by, self.truth, one.predicted, other.predicted, groups, size) for one, other in pairs]
        return [Claim(lead, p) for (lead, _), p in zip(tests, holm([p for _, p in tests]), strict=True)]

    @cached_property
    def claims(self) -> dict[tuple[str, str], Claim]:
        names = [pair for pair in CLAIMS if set(pair) <= self.methods.keys()]
        pairs = [(self.methods[first], self.methods[second]) for first, second in names]
        return dict(zip(names, self.compare(pairs), strict=True))

    @cached_property
    def detector(self) -> dict[str, Any]:
        return read_json(results_folder(self.dataset.name, "detector") / f"{self.target}.json")

    def probabilities(self, cell: str) -> np.ndarray:
        file = results_folder(self.dataset.name, "detector") / f"probabilities-{self.target}.parquet"
        return pl.read_parquet(file).filter(cell=cell).drop("id", "cell").to_numpy()

    def by_subset(self) -> pl.DataFrame:
        """Each subset with the classifier that validation chose for it."""
        cells = self.cells("subsets").sort(f"valid_{self.by}", descending=True, maintain_order=True)
        return cells.unique("views", keep="first", maintain_order=True)
