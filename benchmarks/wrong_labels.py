"""Flips 5% of a table's labels, and counts the flips among as many top rows of the review table, and of cleanlab's.

    python -m benchmarks.wrong_labels TABLE.csv...

Each table has `text` and `label`, with two classes. It needs `pip install cleanlab`.
"""

import importlib
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.processes import new_workspace, veriview
from pipeline import config
from pipeline.studies.results import results_folder
from pipeline.views.kinds import INPUT_KINDS

FLIPPED = 0.05
# scikit-learn's C. cleanlab is credited with whichever finds the most flips.
INVERSE_PENALTIES = (1, 3, 10)


def with_flips(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    first, second = table["label"].unique().sort()
    flipped = np.random.default_rng(seed).permutation(len(table)) < round(FLIPPED * len(table))
    label = pl.when((pl.col("label") == first) ^ pl.Series(flipped)).then(pl.lit(first)).otherwise(pl.lit(second))
    return table.with_columns(label=label, flipped=flipped).with_row_index("id")


def review_order(table: pl.DataFrame) -> np.ndarray:
    """With no language model and no study."""
    with new_workspace(text_views=["tfidf"], compute={"workers": 1}):
        table.drop("flipped").write_csv("../table.csv")
        veriview("add", "mine", "../table.csv", "--text", "text", "--label", "label", "--id", "id")
        inputs = [("input", kind) for kind in INPUT_KINDS]
        for stage, *words in [("prepare",), ("view", "tfidf"), *inputs, ("detector",)]:
            importlib.import_module(f"stages.{stage}").main(config.load(), "mine", *words)
        return pl.read_csv(results_folder("mine", "detector") / "review-label.csv", columns=["id"])["id"].to_numpy()


def cleanlab_orders(table: pl.DataFrame) -> list[np.ndarray]:
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(table["text"])
    labels, folds = table["label"].rank("dense").to_numpy() - 1, StratifiedKFold(5, shuffle=True, random_state=0)
    models = (LogisticRegression(alpha=1 / inverse_penalty, max_iter=1000) for inverse_penalty in INVERSE_PENALTIES)
    out_of_fold = (cross_val_predict(model, features, labels, cv=folds, method="predict_proba") for model in models)
    return [np.argsort(get_label_quality_scores(labels, probabilities)) for probabilities in out_of_fold]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for file in arguments.tables:
        table = with_flips(
            pl.read_csv(file, columns=["text", "label"], infer_schema=False).drop_nulls(), arguments.seed
        )
        flipped = table["flipped"].to_numpy()
        orders, flips = (review_order(table), *cleanlab_orders(table)), flipped.sum()
        ours, *theirs = (flipped[order[:flips]].mean() for order in orders)
        print(f"{file.name}: {flips:,} flips in {len(table):,}. Review table {ours:.3f}, cleanlab {max(theirs):.3f}")


if __name__ == "__main__":
    main()
