"""How many labels `predict --ask` saves: python -m benchmarks.asking WORKSPACE DATASET...

From 200 random labels of the training split, rounds of 200 more are chosen at random or by `--ask`'s own function. The
learner is the detector's baseline, calibrated and cut as a detector is. `prepare` must have run for each dataset.
"""

import os
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from pipeline.building.stacking import choose_threshold, fit_stack
from pipeline.classifiers.logistic import Logistic
from pipeline.datasets.rows import Row
from pipeline.detector.decision import Rule
from pipeline.detector.memory import Memory
from pipeline.items.classes import FAKE
from pipeline.items.dataset import Dataset
from pipeline.matrices import Stacked
from pipeline.predicting.scoring import Result
from pipeline.predicting.shortlist import Scored, worth_labelling
from pipeline.statistics.scores import metric, tallies
from pipeline.studies.folds import Folds
from pipeline.views.words import telling_words

SIZES = np.arange(200, 2001, 200)
ROUND, FOLDS, SEEDS, TARGET = 200, 3, 5, "label"
# Only this many of the least sure rows are looked up in memory and offered. No other could be chosen.
OFFERED = 1000


@dataclass
class Round:
    """What a way of choosing knows."""

    dataset: Dataset
    labelled: np.ndarray
    unlabelled: np.ndarray
    probabilities: np.ndarray  # of every item
    rule: Rule
    random: np.random.Generator


def at_random(state: Round) -> np.ndarray:
    return state.random.choice(state.unlabelled, ROUND, replace=False)


def by_asking(state: Round, count: int = ROUND) -> np.ndarray:
    items, known, margins = state.dataset.contents, state.labelled, state.rule.margins(state.probabilities)
    memory = Memory.of(list(map(str, known)), items.take(known), np.zeros(len(known)), np.ones(len(known), dtype=bool))
    offered = state.unlabelled[np.argsort(margins[state.unlabelled], kind="stable")[:OFFERED]]
    scored = (
        Scored(Row("", items.texts[row]), [row], Result({"error": None, "seen_id": seen}, margin=margins[row]))
        for row, seen in zip(offered, memory.recall(items.take(offered)), strict=True)
    )
    chosen = [entry.cells[0] for entry in worth_labelling(scored, count)]
    assert len(chosen) == count, "too few rows were offered"
    return np.array(chosen)


def _learn(dataset: Dataset, counts: sparse.csr_matrix, labelled: np.ndarray) -> tuple[np.ndarray, Rule]:
    """Every item's probabilities. The vocabulary, too, comes from the labelled rows alone."""
    counts = counts[:, counts[labelled].getnnz(axis=0) > 1]
    features = Stacked.of(TfidfTransformer(sublinear_tf=True).fit(counts[labelled]).transform(counts))
    folds, known = Folds.of(dataset, TARGET, labelled, FOLDS, 0), features[labelled]
    learner = Logistic().tuned(known, folds.labels, folds.groups)
    out_of_fold = folds.gather(
        {"held": clone(learner).fit(known[~held], folds.labels[~held]).log_probabilities(known[held], folds.classes)}
        for held in folds.held_out()
    )
    stack, rule = fit_stack({"words": out_of_fold}, folds.labels), Rule()
    if FAKE in dataset.targets[TARGET]:
        fake = dataset.targets[TARGET].index(FAKE)
        calibrated = np.exp(stack.log_probabilities({"words": out_of_fold}))
        rule = Rule(fake, choose_threshold(calibrated[:, fake], folds.labels == fake, None, None))
    logs = learner.fit(known, folds.labels).log_probabilities(features, folds.classes)
    return np.exp(stack.log_probabilities({"words": logs})), rule


def word_counts(dataset: Dataset) -> sparse.csr_matrix:
    counter = CountVectorizer(tokenizer=telling_words, token_pattern=None, ngram_range=(1, 2), min_df=2)
    return counter.fit_transform(dataset.contents.texts).astype(np.float32)


def curves(
    dataset: Dataset, counts: sparse.csr_matrix, choose: Callable[[Round], np.ndarray], seed: int
) -> dict[str, list[float]]:
    """For valid and for test, macro-F1 at each of SIZES."""
    random, pool = np.random.default_rng(seed), dataset.rows["train"]
    labelled = random.choice(pool, SIZES[0], replace=False)
    scores: dict[str, list[float]] = {"valid": [], "test": []}
    for size in SIZES:
        probabilities, rule = _learn(dataset, counts, labelled)
        for split, curve in scores.items():
            called = rule.decide(probabilities[dataset.rows[split]])
            found = tallies(dataset.labels(TARGET, split), called, probabilities.shape[1])
            curve.append(float(metric("macro_f1", found)))
        if size < SIZES[-1]:
            state = Round(dataset, labelled, np.setdiff1d(pool, labelled), probabilities, rule, random)
            labelled = np.append(labelled, choose(state))
    return scores


def labels_to_reach(curve: np.ndarray, score: float) -> float:
    """Where the curve first crosses the score, between two rounds. Infinite if it never does."""
    if not (curve >= score).any():
        return np.inf
    first = int(np.argmax(curve >= score))
    around = slice(max(first - 1, 0), first + 1)
    return float(np.interp(score, curve[around], SIZES[around]))


def summary(name: str, asked: np.ndarray, drawn: np.ndarray) -> tuple[float, str]:
    """From curves of shape (seeds, sizes): the share of the labels that asking needs, and a line on it."""
    needed, leads = labels_to_reach(asked.mean(axis=0), drawn[:, -1].mean()), (asked - drawn)[:, 1:]
    worst = int(leads.mean(axis=0).argmin())
    return needed / SIZES[-1], (
        f"{name}: {SIZES[-1]:,} random labels score {drawn[:, -1].mean():.3f}, and as many asked for "
        f"{asked[:, -1].mean():.3f}. Asking gets there with {needed:,.0f}. Its least lead is "
        f"{leads[:, worst].mean():+.3f} (standard error {leads[:, worst].std(ddof=1) / len(leads) ** 0.5:.3f}), "
        f"at {SIZES[worst + 1]:,} labels."
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    arguments = parser.parse_args()
    os.chdir(arguments.workspace)
    shares = []
    for name in arguments.datasets:
        dataset = Dataset.load(name)
        counts = word_counts(dataset)
        asked, drawn = (
            np.array([curves(dataset, counts, choose, seed)[arguments.split] for seed in range(SEEDS)])
            for choose in (by_asking, at_random)
        )
        share, line = summary(name, asked, drawn)
        shares.append(share)
        print(line, flush=True)
    print(f"Asking needs {np.exp(np.log(shares).mean()):.2f} of the labels, as a geometric mean.")


if __name__ == "__main__":
    main()
