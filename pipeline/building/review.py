"""The review table: every labelled item, with the most doubtful label at the top."""

import numpy as np
import polars as pl

from pipeline.building.findings import Findings
from pipeline.items.classes import FAKE
from pipeline.items.dataset import Dataset

COLUMNS = ["id", "text", "label", "prediction", "probability", "doubt", "split"]
# Excel spills a longer cell into the next rows. The id, and not the text, says which item a corrected row is.
TEXT_CHARACTERS = 32_000
# As many as `predict` gives.
DIGITS = 6
SHOWN_ROWS, STRONG_DOUBT = 20, 0.9


def review_table(
    dataset: Dataset, target: str, probabilities: np.ndarray, predicted: np.ndarray, doubts: np.ndarray
) -> pl.DataFrame:
    classes, items, rows = dataset.targets[target], dataset.items, np.arange(len(dataset.items))
    columns = {
        "id": items["id"],
        "text": items["text"].str.head(TEXT_CHARACTERS),
        "label": items[target],
        "prediction": pl.Series(classes).gather(predicted),
        "probability": probabilities[rows, classes.index(FAKE) if FAKE in classes else predicted].round(DIGITS),
        "doubt": doubts.round(DIGITS),
        "split": items["split"],
    }
    for name, cells in dataset.slices.items():
        # `add` finds a column whatever its case.
        while name.casefold() in map(str.casefold, columns):
            name = f"column {name}"
        columns[name] = cells.list.join(", ").str.head(TEXT_CHARACTERS)
    return pl.DataFrame(columns)[np.argsort(-doubts, kind="stable")]


def most_doubtful(table: pl.DataFrame) -> Findings:
    doubted = int((table["doubt"] >= STRONG_DOUBT).sum())
    sentence = f"Of the {len(table):,} labels, {doubted:,} have a doubt of {STRONG_DOUBT} or more."
    return Findings(table.head(SHOWN_ROWS).select(COLUMNS), [sentence])
