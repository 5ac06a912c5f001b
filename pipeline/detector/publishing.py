"""Writes what the detector stage leaves: the detectors, and what the report says about them."""

from pathlib import Path

import numpy as np
import polars as pl

from pipeline import layout
from pipeline.datasets.audit import findings
from pipeline.datasets.dataset import Dataset
from pipeline.detector.attention import attention
from pipeline.detector.building import Builder
from pipeline.detector.candidates import Shelf
from pipeline.detector.card import card_facts
from pipeline.detector.memory import Memory
from pipeline.detector.saving import save_detector
from pipeline.store.atomic import fresh_folder, read_json, write_json
from pipeline.store.state import load_state
from pipeline.studies import mvir
from pipeline.studies.results import results_folder, save_results
from pipeline.studies.study import Study
from pipeline.views.runners import CachedRunner

PICTURES = 4


def publish(study: Study) -> None:
    dataset, params, shelf = study.dataset, study.params, Shelf(study)
    built = {target: Builder(shelf, target).build() for target in dataset.targets}
    folder = save_results(dataset, "detector", [one for own in built.values() for one in own.outcomes]).folders[0]
    models = fresh_folder(layout.MODELS / dataset.name)
    audit = findings(read_json(layout.PREPARED / dataset.name / "audit.json"))
    for target, own in built.items():
        detector = own.detector
        detector.reading = {
            "source": dataset.facts["source"],
            "precision": study.executor.hardware.precision if detector.backbones else "float32",
            "without_dateline": dataset.source.reader == "isot" and not params.keep_dateline,
        }
        detector.card = card_facts(dataset, own.outcomes, own.probabilities)
        detector.card |= {"audit": audit, "refit_on_all": params.detector.refit_on_all}
        detector.memory = _memory(dataset, target, params.detector.refit_on_all)
        save_detector(detector, models / target, CachedRunner(study.executor), params.detector.pack_backbones)
        details = {"threshold": detector.threshold, "candidates": own.candidates, "scores": detector.card["scores"]}
        write_json(folder / f"{target}.json", details | {"attention": _draw_attention(shelf, target, folder)})
        ids = dataset.items["id"].gather(dataset.rows["test"])
        schema = [f"probability_{name}" for name in detector.classes]
        tables = [
            pl.DataFrame(values, schema, orient="row").with_columns(id=ids, cell=pl.lit(cell))
            for cell, values in own.probabilities.items()
        ]
        pl.concat(tables).write_parquet(folder / f"probabilities-{target}.parquet")


def _memory(dataset: Dataset, target: str, refit_on_all: bool) -> Memory:
    ids, texts, images = (dataset.items[column].to_list() for column in ("id", "text", "images"))
    learned = (dataset.items["split"] != "test").to_numpy() | refit_on_all
    return Memory.of(ids, texts, images, dataset.labels(target), learned)


def _draw_attention(shelf: Shelf, target: str, folder: Path) -> list[dict[str, object]]:
    """For the first test items of each class that have an image: not the best-looking ones."""
    dataset = shelf.study.dataset
    file = mvir.model_file(results_folder(dataset.name, "mvir"), target)
    if not file.exists():
        return []
    from pipeline.mvir.model import MViR

    model, test = MViR.from_state(load_state(file)), dataset.rows["test"]
    rows = test[dataset.has_image[test]]
    turns = pl.DataFrame({"label": dataset.labels(target)[rows]}).select(pl.int_range(pl.len()).over("label"))
    shown: list[dict[str, object]] = []
    for row in rows[np.argsort(turns.to_series().to_numpy(), kind="stable")[:PICTURES]].tolist():
        item = dataset.items.row(row, named=True)
        seen = attention(model, shelf.views, shelf.features, row, item["text"], [Path(path) for path in item["images"]])
        seen.picture.save(picture := folder / f"attention-{target}-{len(shown)}.jpg", quality=85)
        shown.append({"row": row, "picture": picture.name, "tokens": seen.tokens, "contrast": seen.contrast})
    return shown
