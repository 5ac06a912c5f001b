"""One target's results, gathered: what validation chose, how sure each score is, and which leads are real."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pipeline.config import Params
from pipeline.items.classes import FAKE
from pipeline.items.dataset import Dataset
from pipeline.report.formatting import Row, target_title
from pipeline.store.atomic import read_json
from pipeline.studies.results import Results, choose, results_folder
from pipeline.studies.verdicts import NEW_STORIES, PARTS, Claim, ScoredItems, Scores, detector_verdict, differs_much

# These two learned from the validation rows as well, so they are compared only with each other.
DETECTOR_PAIR = ("detector", "detector_baseline")
# The methods of summary.json.
HEADLINES = ("majority", "baseline", "single_view", "grid", "subset", "probe", "mvir", *DETECTOR_PAIR)
# Each pair learned from the same rows.
CLAIMS = (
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
    row: Row
    predicted: np.ndarray  # (seeds, test items)


@dataclass
class Check:
    """One of the detector stage's checks, such as the slices."""

    rows: list[Row]
    sentences: list[str]


@dataclass
class Analysis:
    dataset: Dataset
    params: Params
    results: dict[str, Results]
    target: str

    @property
    def title(self) -> str:
        return target_title(self.dataset.name, self.target)

    @property
    def classes(self) -> list[str]:
        return self.dataset.targets[self.target]

    @property
    def fake(self) -> int | None:
        return self.classes.index(FAKE) if FAKE in self.classes else None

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
        subset, every = self.chosen("subsets"), len(self.params.views_of(self.dataset.name))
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
            "detector_baseline": self.chosen("detector", cell="baseline"),
            "detector": self.chosen("detector", cell="detector"),
        }
        return {name: method for name, method in found.items() if method}

    @cached_property
    def chosen_autoencoders(self) -> dict[str, Row]:
        """Each autoencoder's cell that validation chose."""
        chosen = {name: choose(self.cells("grid", autoencoder=name), self.by) for name in self.params.autoencoders}
        return {name: row for name, row in chosen.items() if row}

    def confusion(self, method: str) -> np.ndarray:
        """Test items by true and predicted class, for the first seed."""
        size = len(self.classes)
        return np.bincount(self.truth * size + self.methods[method].predicted[0], minlength=size**2).reshape(size, size)

    @cached_property
    def test_items(self) -> ScoredItems:
        return ScoredItems.of(self.dataset, self.target)

    @cached_property
    def intervals(self) -> dict[str, dict[str, list[float]]]:
        return {name: self.test_items.intervals(method.predicted) for name, method in self.methods.items()}

    @cached_property
    def parts(self) -> dict[str, ScoredItems]:
        return {part: ScoredItems.of(self.dataset, self.target, part) for part in PARTS}

    def scores_on(self, part: str) -> dict[str, Scores]:
        """Every method's scores on a part of the test split. Empty if the part is."""
        items = self.parts[part]
        return {name: items.scores(method.predicted) for name, method in self.methods.items()} if len(items) else {}

    @cached_property
    def differing_on_new_stories(self) -> dict[str, Scores]:
        """The scores on new stories, of the methods that score much otherwise on the whole split."""
        return {
            name: scores
            for name, scores in self.scores_on(NEW_STORIES).items()
            if differs_much(self.test_items.scores(self.methods[name].predicted), scores)
        }

    def compare(self, pairs: list[tuple[Method, Method]]) -> list[Claim]:
        return self.test_items.compare(self.by, [(first.predicted, second.predicted) for first, second in pairs])

    @cached_property
    def claims(self) -> dict[tuple[str, str], Claim]:
        names = [pair for pair in CLAIMS if set(pair) <= self.methods.keys()]
        pairs = [(self.methods[first], self.methods[second]) for first, second in names]
        return dict(zip(names, self.compare(pairs), strict=True))

    @cached_property
    def detector_claim(self) -> Claim:
        """The run's one main question, so it is not adjusted for the studies' claims."""
        return self.compare([(self.methods["detector"], self.methods["detector_baseline"])])[0]

    @cached_property
    def detector_verdict(self) -> list[str]:
        detector, baseline = (self.methods[name].predicted for name in DETECTOR_PAIR)
        return detector_verdict(self.dataset, self.target, detector, baseline, [self.by])

    @property
    def detector_folder(self) -> Path:
        return results_folder(self.dataset.name, "detector")

    @cached_property
    def detector(self) -> dict[str, Any]:
        return read_json(self.detector_folder / f"{self.target}.json")

    def check(self, name: str) -> Check:
        return Check(**self.detector[name])

    def probabilities(self, cell: str) -> np.ndarray:
        file = self.detector_folder / f"probabilities-{self.target}.parquet"
        return pl.read_parquet(file).filter(cell=cell).drop("id", "cell").to_numpy()

    def by_subset(self) -> pl.DataFrame:
        """Each subset with the classifier that validation chose for it."""
        cells = self.cells("subsets").sort(f"valid_{self.by}", descending=True, maintain_order=True)
        return cells.unique("views", keep="first", maintain_order=True)
