"""Writes what the detector stage leaves: the detectors, and what the report says about them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone

from pipeline import layout
from pipeline.building.builder import Builder, Built
from pipeline.building.card import card_facts, measure, model_card
from pipeline.building.doubt import doubts
from pipeline.building.findings import Findings, write_for_spreadsheet
from pipeline.building.learning_curve import learning_curve
from pipeline.building.materials import FeatureStore
from pipeline.building.pictures import draw_attention
from pipeline.building.review import most_doubtful, review_table
from pipeline.building.robustness import robustness
from pipeline.building.slices import slice_scores
from pipeline.building.transfer import baseline_folder
from pipeline.detector.description import describe
from pipeline.detector.features import BASELINE
from pipeline.detector.memory import Memory
from pipeline.detector.model import Detector
from pipeline.detector.saving import save_detector
from pipeline.items.dataset import Dataset
from pipeline.store.atomic import fresh_folder, write_json, write_text
from pipeline.studies.results import save_results
from pipeline.studies.study import Study
from pipeline.views.cached_runner import CachedRunner

# The findings that are numbers only, and so may be in git.
TRACKED = ("robustness", "learning_curve")
BASELINE_CARD = "The TF-IDF baseline, which the `transfer` stage compares the detector with.\n"


def publish(study: Study) -> None:
    dataset, store = study.dataset, FeatureStore(study)
    targets = {target: Builder(store, target).build() for target in dataset.targets}
    outcomes = [judged.outcome for built in targets.values() for judged in built.judged.values()]
    folder = save_results(dataset, "detector", outcomes).folders[0]
    models = fresh_folder(layout.MODELS / dataset.name)
    runner, findings = CachedRunner(study.executor), {}
    for target, built in targets.items():
        detector = built.detector
        _complete(study, target, built)
        findings[target] = _examine(store, target, built, folder)
        card = model_card(detector, findings[target])
        save_detector(detector, models / target, card, runner, study.params.detector.pack_backbones)
        save_detector(_baseline(store, target, built), baseline_folder(dataset.name, target), BASELINE_CARD, runner)
        details = {
            "threshold": detector.threshold,
            "description": describe(detector),
            "candidates": built.candidates,
            "scores": detector.card["scores"],
            "attention": draw_attention(store, target, folder),
        }
        write_json(folder / f"{target}.json", details | {name: one.as_json() for name, one in findings[target].items()})
        for name, rows in (("probabilities", dataset.rows["test"]), ("out_of_fold", dataset.learned_rows)):
            _probabilities(dataset, built, rows).write_parquet(folder / f"{name}-{target}.parquet")
    for name in TRACKED:
        tables = (
            found[name].table.select(pl.lit(target).alias("target"), pl.all()) for target, found in findings.items()
        )
        write_text(layout.METRICS / dataset.name / f"{name}.csv", pl.concat(tables).write_csv())


def _examine(store: FeatureStore, target: str, built: Built, folder: Path) -> dict[str, Findings]:
    """Of the detector as it was scored, before any refit. Writes the tables that show the data into `folder`."""
    study, dataset, judged = store.study, store.study.dataset, built.judged["detector"]
    predicted = judged.detector.decide(judged.probabilities)
    review = review_table(dataset, target, judged.probabilities, predicted, doubts(store, target, built))
    slices = slice_scores(dataset, target, predicted[dataset.rows["test"]])
    write_for_spreadsheet(folder / f"review-{target}.csv", review)
    write_for_spreadsheet(folder / f"slices-{target}.csv", slices.table)
    judged.detector.use(CachedRunner(study.executor))
    return {
        "review": most_doubtful(review),
        "slices": slices,
        "robustness": robustness(dataset, target, judged.detector, study.params.seeds[0]),
        "learning_curve": learning_curve(store, built),
    }


def _complete(study: Study, target: str, built: Built) -> None:
    """Gives the detector what it knows of its data."""
    dataset, detector, refit_on_all = study.dataset, built.detector, study.params.detector.refit_on_all
    detector.reading = {
        "source": dataset.facts["source"],
        "precision": study.executor.hardware.precision if detector.backbones else "float32",
        "without_dateline": dataset.source.reader == "isot" and not study.params.keep_dateline,
    }
    outcomes = [judged.outcome for judged in built.judged.values()]
    on_test = {cell: judged.probabilities[dataset.rows["test"]] for cell, judged in built.judged.items()}
    detector.card = card_facts(dataset, outcomes, on_test) | {"refit_on_all": refit_on_all}
    if whole := built.without_cascade:
        predicted, probabilities = whole.outcome.predicted["test"], whole.probabilities[dataset.rows["test"]]
        detector.card["without_cascade"] = measure(dataset, target, predicted, probabilities)
    if (plain := built.without_columns) is not None:
        detector.card["without_columns"] = measure(dataset, target, detector.decide(plain), plain)
    learned = (dataset.items["split"] != "test").to_numpy() | refit_on_all
    detector.memory = Memory.of(dataset.items["id"].to_list(), dataset.contents, dataset.labels(target), learned)


def _baseline(store: FeatureStore, target: str, built: Built) -> Detector:
    """For other datasets' test splits. It learns from the same rows as the saved detector."""
    dataset, baseline = store.study.dataset, built.judged[BASELINE].detector
    member = baseline.members[BASELINE]
    if store.study.params.detector.refit_on_all:
        rows = np.arange(len(dataset.items))
        groups = dataset.group_numbers(rows)
        learner = clone(member.learner).fit(member.represent(store.features, rows), dataset.labels(target), groups)
        member = member.with_learner(learner)
    return replace(baseline, members={BASELINE: member}, reading=built.detector.reading, card=built.detector.card)


def _probabilities(dataset: Dataset, built: Built, rows: np.ndarray) -> pl.DataFrame:
    schema, ids = [f"probability_{name}" for name in built.detector.classes], dataset.items["id"].gather(rows)
    return pl.concat(
        pl.DataFrame(judged.probabilities[rows], schema, orient="row").with_columns(id=ids, cell=pl.lit(cell))
        for cell, judged in built.judged.items()
    )
