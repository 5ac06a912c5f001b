"""A stage's folder under data/results: scores, per-item predictions and training curves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from pipeline import layout
from pipeline.items.dataset import Dataset, class_numbers
from pipeline.statistics.scores import METRICS, all_scores
from pipeline.store.atomic import fresh_folder, read_json
from pipeline.store.skips import SKIPPED

SCORES = [f"{split}_{name}" for split in ("valid", "test") for name in METRICS]


@dataclass
class Outcome:
    """One configuration's predicted class numbers, for one target and seed."""

    target: str
    seed: int
    cell: str
    settings: dict[str, Any] = field(default_factory=dict)
    predicted: dict[str, np.ndarray] = field(default_factory=dict)  # by split
    error: str | None = None
    curve: list[dict[str, Any]] = field(default_factory=list)

    def scores(self, dataset: Dataset) -> dict[str, float]:
        classes = dataset.targets[self.target]
        return {
            f"{split}_{name}": value
            for split, predicted in self.predicted.items()
            for name, value in all_scores(dataset.labels(self.target, split), predicted, classes).items()
        }


def results_folder(dataset: str, stage: str) -> Path:
    return layout.RESULTS / dataset / stage


def score_table(dataset: Dataset, outcomes: Sequence[Outcome]) -> pl.DataFrame:
    rows = [
        {"target": one.target, "cell": one.cell, "seed": one.seed}
        | one.settings
        | dict.fromkeys(SCORES)
        | one.scores(dataset)
        | {"error": one.error}
        for one in outcomes
    ]
    types: dict[str, Any] = dict.fromkeys(SCORES, pl.Float64) | {"error": pl.String}
    return pl.DataFrame(rows, infer_schema_length=None, schema_overrides=types)


def save_results(dataset: Dataset, stage: str, outcomes: Sequence[Outcome]) -> Results:
    folder = fresh_folder(results_folder(dataset.name, stage))
    score_table(dataset, outcomes).write_parquet(folder / "scores.parquet")
    test = dataset.items[dataset.rows["test"]]
    predictions = [
        test.select(
            target=pl.lit(one.target),
            cell=pl.lit(one.cell),
            seed=one.seed,
            id="id",
            group="group",
            label=one.target,
            prediction=pl.Series(dataset.targets[one.target]).gather(one.predicted["test"]),
        )
        for one in outcomes
        if not one.error
    ]
    if predictions:
        pl.concat(predictions, rechunk=False).write_parquet(folder / "predictions.parquet")
    curves = [{"target": one.target, "cell": one.cell, "seed": one.seed} | at for one in outcomes for at in one.curve]
    if curves:
        pl.DataFrame(curves, infer_schema_length=None).write_parquet(folder / "curves.parquet")
    for one in [one for one in outcomes if one.error][:5]:
        print(f"Failed: {one.cell} on {one.target}: {one.error}")
    return Results([folder])


def _varies(score: str) -> pl.Expr:
    """By more than rounding, which can differ when the same score is summed from other counts."""
    return pl.col(score).max() - pl.col(score).min() > 1e-9


def over_seeds(scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each target and cell: the mean of its scores, and the spread of the main ones where they vary.

    A cell that failed for one seed has no scores, because the other seeds would flatter it.
    """
    measured = [name for name in scores.columns if name.startswith(("valid_", "test_"))]
    settings = [name for name in scores.columns if name not in {"target", "cell", "seed", "error", *measured}]
    whole = pl.col("error").is_null().all()
    return scores.group_by("target", "cell", maintain_order=True).agg(
        *(pl.col(name).first() for name in settings),
        pl.len().alias("seeds"),
        *(pl.when(whole).then(pl.col(name).mean()).alias(name) for name in SCORES),
        *(pl.when(whole, _varies(name)).then(pl.col(name).std()).alias(f"{name}_sd") for name in SCORES),
        *(pl.when(whole).then(pl.col(name).mean()).alias(name) for name in measured if name not in SCORES),
        pl.col("error").drop_nulls().first(),
    )


def choose(cells: pl.DataFrame, by: str) -> dict[str, Any] | None:
    """The row that validation prefers. A tie goes to the earlier, which is the smaller or simpler."""
    if cells.is_empty() or (best := cells[f"valid_{by}"].arg_max()) is None:
        return None
    return cells.row(best, named=True)


@dataclass
class Results:
    """The results of one stage, or of several read as one."""

    folders: list[Path]

    @classmethod
    def of(cls, dataset: str, *stages: str) -> Self:
        return cls([results_folder(dataset, stage) for stage in stages])

    @property
    def skipped(self) -> str | None:
        marker = self.folders[0] / SKIPPED
        return read_json(marker)["skipped"] if marker.exists() else None

    def _read(self, name: str) -> pl.DataFrame:
        files = [folder / name for folder in self.folders if (folder / name).exists()]
        return pl.concat(map(pl.read_parquet, files), how="diagonal_relaxed") if files else pl.DataFrame()

    @cached_property
    def table(self) -> pl.DataFrame:
        scores = self._read("scores.parquet")
        return scores if scores.is_empty() else over_seeds(scores)

    def cells(self, target: str, **settings: Any) -> pl.DataFrame:
        return self.table if self.table.is_empty() else self.table.filter(target=target, **settings)

    def curves(self) -> pl.DataFrame:
        return self._read("curves.parquet")

    def predicted(self, target: str, cell: str, classes: list[str]) -> np.ndarray:
        """Class numbers for the test items: (seeds, items)."""
        files = [file for folder in self.folders for file in folder.glob("predictions.parquet")]
        rows = (
            pl.scan_parquet(files, glob=False).filter(target=target, cell=cell).select("seed", "prediction").collect()
        )
        return class_numbers(rows["prediction"], classes).reshape(rows["seed"].n_unique(), -1)
