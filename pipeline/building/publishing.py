"""Writes what the detector stage leaves: the detectors, and what the report says about them."""

import numpy as np
import polars as pl

from pipeline import layout
from pipeline.building.builder import Builder, Built
from pipeline.building.card import card_facts, model_card
from pipeline.building.materials import FeatureStore
from pipeline.building.pictures import draw_attention
from pipeline.detector.memory import Memory
from pipeline.detector.saving import save_detector
from pipeline.items.dataset import Dataset
from pipeline.store.atomic import fresh_folder, write_json
from pipeline.studies.results import save_results
from pipeline.studies.study import Study
from pipeline.views.cached_runner import CachedRunner


def publish(study: Study) -> None:
    dataset, store = study.dataset, FeatureStore(study)
    targets = {target: Builder(store, target).build() for target in dataset.targets}
    outcomes = [judged.outcome for built in targets.values() for judged in built.judged.values()]
    folder = save_results(dataset, "detector", outcomes).folders[0]
    models = fresh_folder(layout.MODELS / dataset.name)
    for target, built in targets.items():
        detector = built.detector
        _complete(study, target, built)
        runner, pack = CachedRunner(study.executor), study.params.detector.pack_backbones
        save_detector(detector, models / target, model_card(detector), runner, pack)
        details = {"threshold": detector.threshold, "candidates": built.candidates, "scores": detector.card["scores"]}
        write_json(folder / f"{target}.json", details | {"attention": draw_attention(store, target, folder)})
        for name, rows in (("probabilities", dataset.rows["test"]), ("out_of_fold", dataset.learned_rows)):
            _probabilities(dataset, built, rows).write_parquet(folder / f"{name}-{target}.parquet")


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
    learned = (dataset.items["split"] != "test").to_numpy() | refit_on_all
    detector.memory = Memory.of(dataset.items["id"].to_list(), dataset.contents, dataset.labels(target), learned)


def _probabilities(dataset: Dataset, built: Built, rows: np.ndarray) -> pl.DataFrame:
    schema, ids = [f"probability_{name}" for name in built.detector.classes], dataset.items["id"].gather(rows)
    return pl.concat(
        pl.DataFrame(judged.probabilities[rows], schema, orient="row").with_columns(id=ids, cell=pl.lit(cell))
        for cell, judged in built.judged.items()
    )
