"""The part about all the datasets: every method on each, and each detector on the others."""

from pathlib import Path

import polars as pl

from pipeline.report.document import Block, Chapter, Paragraph, Part, Section, Table
from pipeline.report.formatting import (
    METHOD_TITLES,
    METRIC_TITLES,
    WHO_LEARNED_FROM_WHAT,
    number,
    target_title,
    with_interval,
)

TRANSFER_TITLES = {"detector": "Detector", "baseline": "TF-IDF baseline", "majority": "Majority class"}
PAIR = ("trained_on", "trained_target", "tested_on", "tested_target")


def comparison_part(chapters: list[Chapter], transfer_file: Path) -> Part:
    sections = [Section("Every method on every dataset", [_methods(chapters)])]
    if len(chapters) > 1:
        # Read whole for the types, and names as text, because a dataset may be called `true` or `nan`.
        transfer = pl.read_csv(transfer_file, infer_schema_length=None, schema_overrides=dict.fromkeys(PAIR, pl.String))
        blocks: list[Block] = [_transfer_answer(transfer), _transfer(transfer), _not_scored(transfer)]
        sections.append(Section("Does a detector carry over to another dataset?", blocks))
    return Part("Across the datasets", [], sections)


def _methods(chapters: list[Chapter]) -> Table:
    targets = {title: scores for chapter in chapters for title, scores in chapter.scores.items()}
    rows = [
        [title, *(" / ".join(map(number, scores.get(method, {}).values())) for scores in targets.values())]
        for method, title in METHOD_TITLES.items()
        if any(method in scores for scores in targets.values())
    ]
    return Table("methods", "Test accuracy / macro-F1", ["Method", *targets], rows, note=WHO_LEARNED_FROM_WHAT)


def _transfer_answer(transfer: pl.DataFrame) -> Paragraph:
    pairs = transfer.filter(method="detector").join(transfer.filter(method="majority"), on=PAIR, suffix="_majority")
    if pairs.is_empty():
        return Paragraph("")
    above = (pairs["accuracy_low"] > pairs["accuracy_majority"]).sum()
    return Paragraph(
        f"In {above} of {len(pairs)} pairs, its accuracy is clearly above always giving the commonest class."
    )


def _transfer(transfer: pl.DataFrame) -> Table:
    rows = []
    for pair, scored in transfer.drop_nulls("method").group_by(PAIR, maintain_order=True):
        methods = {row["method"]: row for row in scored.iter_rows(named=True)}
        names = [target_title(*map(str, pair[:2])), target_title(*map(str, pair[2:]))]
        counts = [f"{methods['detector'][count]:,}" for count in ("items", "overlap")]
        for metric, title in METRIC_TITLES.items():
            rows.append([*names, title, *(with_interval(methods[name], metric) for name in TRANSFER_TITLES), *counts])
            names, counts = ["", ""], ["", ""]
    return Table(
        "transfer",
        "Each detector on the other datasets' test splits",
        ["Trained on", "Tested on", "Score", *TRANSFER_TITLES.values(), "Items", "Overlap"],
        rows,
        note="With 95% intervals. The overlap was left out: it copies or retells what the detector learned from. "
        "The majority class is that of the items scored.",
        word_columns=3,
    )


def _not_scored(transfer: pl.DataFrame) -> Paragraph:
    pairs: dict[str, list[str]] = {}
    for *pair, why in transfer.filter(pl.col("method").is_null()).select(*PAIR, "note").iter_rows():
        pairs.setdefault(why, []).append(f"{target_title(*pair[:2])} on {target_title(*pair[2:])}")
    return Paragraph(" ".join(f"Not scored: {', '.join(names)}. {why}" for why, names in pairs.items()), style="note")
