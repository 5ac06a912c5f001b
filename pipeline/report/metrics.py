"""The numbers that git and DVC track, under metrics/."""

from pathlib import Path
from typing import Any

import polars as pl

from pipeline.report.analysis import HEADLINES, MVIR_STAGES, Analysis
from pipeline.report.formatting import Row
from pipeline.statistics.scores import METRICS
from pipeline.store.atomic import write_text
from pipeline.studies.results import SCORES, Results

DIGITS = 4
# Each table's stages, and the column that its plot in dvc.yaml needs even when the table is empty.
TABLES = {
    "grid": (["grid"], "latent"),
    "subsets": (["subsets"], "size"),
    "single_views": (["single_views"], "view"),
    "references": (["references"], "latent"),
    "mvir": (list(MVIR_STAGES), "views"),
}


def _test_scores(row: Row, spread: bool = True) -> dict[str, float]:
    names = [*METRICS, *(f"{name}_sd" for name in METRICS if spread and row[f"test_{name}_sd"])]
    return {name: round(row[f"test_{name}"], DIGITS) for name in names}


def summary(analysis: Analysis) -> dict[str, Any]:
    found = {
        name: _test_scores(analysis.methods[name].row, spread=False) for name in HEADLINES if name in analysis.methods
    }
    scores = analysis.detector["scores"]["detector"]
    found["detector"] |= {
        name: round(scores[name], DIGITS) for name in ("fake_recall", "average_precision") if name in scores
    }
    found["detector_baseline"]["p_value"] = round(analysis.detector_claim.p, DIGITS)
    return found


def details(analysis: Analysis) -> dict[str, Any]:
    """What is too long for the summary, as nested scalars."""
    found: dict[str, Any] = {
        "detector": {"calibration_error": round(analysis.detector["scores"]["detector"]["calibration_error"], DIGITS)}
    }
    for name, row in analysis.chosen_autoencoders.items():
        found.setdefault("autoencoders", {})[name] = {"cell": row["cell"]} | _test_scores(row)
    if "grid" in analysis.methods:
        found["grid"] = {
            "mean_accuracy": round(float(analysis.cells("grid")["test_accuracy"].to_numpy().mean()), DIGITS)
        }
    if method := analysis.methods.get("mvir"):
        least = (
            analysis.results["mvir"].curves().filter(target=analysis.target).group_by("seed").agg(pl.min("valid_loss"))
        )
        found["mvir"] = {
            "views": method.row["views"],
            "valid_loss": round(least["valid_loss"].to_numpy().mean(), DIGITS),
        }
    found["test_items"] = {"all": len(analysis.test_items)} | {
        part: len(items) for part, items in analysis.parts.items()
    }
    for part in analysis.parts:
        found[part] = {
            method: {name: round(score, DIGITS) for name, score in scores.items()}
            for method, scores in analysis.scores_on(part).items()
        }
    return found


def write_tables(folder: Path, results: dict[str, Results]) -> None:
    for name, (stages, column) in TABLES.items():
        tables = [results[stage].table for stage in stages if not results[stage].table.is_empty()]
        if tables:
            # An error's message can quote an item, so git gets only its type.
            error_type = pl.col("error").str.split(":").list.first()
            table = pl.concat(tables, how="diagonal_relaxed").with_columns(error_type)
        else:
            table = pl.DataFrame(schema=["target", "cell", column, *SCORES])
        write_text(folder / f"{name}.csv", table.write_csv(float_precision=DIGITS))


def failures(results: dict[str, Results]) -> list[dict[str, str]]:
    return [
        {"stage": stage} | row
        for stage, result in results.items()
        if not result.table.is_empty()
        for row in result.table.filter(pl.col("error").is_not_null())
        .select("target", "cell", "error")
        .iter_rows(named=True)
    ]
