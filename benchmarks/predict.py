"""`Detector.predict` on each dataset's test split, against a RoBERTa classifier in transformers at its best."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import polars as pl
from sklearn.metrics import f1_score

from benchmarks.processes import measured
from benchmarks.roberta_peer import RobertaPeer
from benchmarks.timing import Row, compared
from pipeline import layout
from pipeline.config import Params
from pipeline.items.dataset import Dataset
from pipeline.predicting.public import Detector

TARGET, MOST_F1_LOST = 5, 0.003


def held_out_items(name: str, most: int | None) -> pl.DataFrame:
    """In random order."""
    return Dataset.load(name).items.filter(split="test").sample(fraction=1, shuffle=True, seed=0)[:most]


def backbone_share(detector: Detector) -> float:
    """Of the items without an image, those that a backbone read, out of fold."""
    return detector.cascades["text"].share if "text" in detector.cascades else float(bool(detector.backbones))


def _macro_f1(scored: pl.DataFrame, labels: pl.Series) -> float:
    return f1_score(labels, scored["prediction"].fill_null(""), labels=labels.unique(), average="macro")


def run(params: Params, most_items: int | None) -> Iterator[Row]:
    """Both sides are loaded and warm, and read the texts alone."""
    peer, ratios = RobertaPeer(), []
    for name in params.datasets:
        detector, items = Detector.load(layout.MODELS / name / "label"), held_out_items(name, most_items)
        texts = items["text"].to_list()
        detector.predict(texts[:4]), peer.predict(texts[:4])
        ours, scored = measured(partial(detector.predict, texts))
        theirs, _ = measured(partial(peer.predict, texts))
        uncut = replace(detector, cascades={}).predict(texts) if detector.cascades else scored
        score, whole_score = (_macro_f1(found, items["label"]) for found in (scored, uncut))
        note = (
            f"{len(texts):,} items; CPU {ours.cpu_seconds:.2f} s against {theirs.cpu_seconds:.2f} s; less work: "
            f"out of fold, a backbone read {backbone_share(detector):.1%} of the items; "
            f"macro-F1 {score:.4f}, and {whole_score:.4f} with no cascade"
        )
        yield compared(f"predict on {name}", ours.seconds, theirs.seconds, 1, note, whole_score - score <= MOST_F1_LOST)
        ratios.append(theirs.seconds / ours.seconds)
    yield Row("predict, the geometric mean", geometric_mean(ratios), TARGET, ", ".join(params.datasets))
