"""The model card: what a detector learned from, how well it did, and what it cannot do."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from pipeline.building.findings import Findings
from pipeline.building.slices import LEAST_ITEMS
from pipeline.detector.description import describe
from pipeline.detector.model import Detector
from pipeline.items.classes import FAKE
from pipeline.items.dataset import Dataset
from pipeline.statistics.scores import METRICS, all_scores, calibration_error
from pipeline.studies.results import Outcome
from pipeline.studies.verdicts import LIMITS, ScoredItems, detector_verdict

NAMES = {"macro_f1": "Macro-F1"}
SHOWN_VALUES = 8


def measure(dataset: Dataset, target: str, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Both are for the test split."""
    truth, classes = dataset.labels(target, "test"), dataset.targets[target]
    every = all_scores(truth, predicted, classes)
    scores = {name: every[name] for name in METRICS}
    if FAKE in classes and (is_fake := truth == classes.index(FAKE)).any():
        scores["fake_recall"], scores["fake_precision"] = every["recall_fake"], every["precision_fake"]
        scores["average_precision"] = float(average_precision_score(is_fake, probabilities[:, classes.index(FAKE)]))
    return scores | {"calibration_error": calibration_error(truth, probabilities)}


def card_facts(dataset: Dataset, outcomes: list[Outcome], probabilities: dict[str, np.ndarray]) -> dict[str, Any]:
    """`outcomes` are the detector's, and then the baseline's on the same rows."""
    target = outcomes[0].target
    detector, baseline = (outcome.predicted["test"][None] for outcome in outcomes)
    return {
        "dataset": dataset.name,
        "target": target,
        "synthetic": dataset.facts["synthetic"],
        "language": dataset.source.language,
        "items": {split: len(rows) for split, rows in dataset.rows.items()},
        "scores": {
            one.cell: measure(dataset, target, one.predicted["test"], probabilities[one.cell]) for one in outcomes
        },
        "intervals": ScoredItems.of(dataset, target).intervals(detector),
        "verdict": detector_verdict(dataset, target, detector, baseline, METRICS),
        "findings": dataset.facts["unquoted_findings"],
    }


def _text(value: object) -> str:
    """Class names and words come from the data, and must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]>|!&]|<(?! ))", r"\\\1", " ".join(str(value).split()))


def _section(title: str, sentences: list[str], table: Sequence[Sequence[str]] = ()) -> list[str]:
    """`table` starts with its header."""
    rows = [f"| {' | '.join(map(_text, row))} |" for row in table]
    grid = [rows[0], "|---" * len(table[0]) + "|", *rows[1:], ""] if len(rows) > 1 else []
    return [f"## {title}", "", *(f"- {_text(sentence)}" for sentence in sentences), "", *grid]


def _percent(row: dict[str, Any], name: str) -> str:
    return "" if row[name] is None else f"{row[name]:.1%} ({row[f'{name}_low']:.1%} to {row[f'{name}_high']:.1%})"


def _slices(slices: Findings) -> list[str]:
    if slices.table.is_empty():
        return []
    rates = {"accuracy": "Accuracy", "false_alarm_rate": "False alarms", "miss_rate": "Misses"}
    rates = {name: title for name, title in rates.items() if slices.table[name].count()}
    largest = slices.table.filter(pl.col("items") >= LEAST_ITEMS).filter(
        pl.col("items").rank("ordinal", descending=True).over("slice") <= SHOWN_VALUES
    )
    rows = [
        [row["slice"], row["value"], f"{row['items']:,}", *(_percent(row, name) for name in rates)]
        for row in largest.iter_rows(named=True)
    ]
    scope = f"The table has each column's largest values that have {LEAST_ITEMS} test items, with 95% intervals."
    sentences = [*slices.sentences, scope] if rows else slices.sentences
    return _section("Slices", sentences, [["Column", "Value", "Items", *rates.values()], *rows])


def _robustness(robustness: Findings) -> list[str]:
    rows = [
        [row["rewrite"].capitalize(), f"{row['changed']:,}", _percent(row, "flip_rate")]
        for row in robustness.table.iter_rows(named=True)
    ]
    header = ["Rewrite", "Texts that it changes", "Predictions that it flips (95% interval)"]
    return _section("Robustness", robustness.sentences, [header, *rows])


def model_card(detector: Detector, findings: dict[str, Findings]) -> str:
    card = detector.card
    items, scores = card["items"], card["scores"]
    spans = {name: f" ({low:.3f} to {high:.3f})" for name, (low, high) in card["intervals"].items()}
    rows = [
        f"| {NAMES.get(name, name.replace('_', ' ').capitalize())} | {value:.3f}{spans.get(name, '')} "
        f"| {scores['baseline'][name]:.3f} |"
        for name, value in scores["detector"].items()
    ]
    refitted = (
        "After scoring, it was refitted on every labelled row, the test rows included. The scores are from before that."
    )
    lines = [
        f"# Detector for {card['dataset']}, target {card['target']}",
        "",
        "It detects patterns of wording and imagery. **It checks no facts.** Use it to rank items for review.",
        "",
        "## Data",
        "",
        *(["**The data is synthetic. This detector is of no use on real news.**", ""] if card["synthetic"] else []),
        f"It learned from {items['train'] + items['valid']:,} items in the language `{card['language']}`, and was "
        f"tested on {items['test']:,} others. Classes: {_text(', '.join(detector.classes))}.",
        *([refitted] if card["refit_on_all"] else []),
        "",
        *(f"- {_text(line)}" for line in card["findings"]),
        "",
        "## Scores on the test split",
        "",
        "| Score | Detector (95% interval) | TF-IDF baseline, on the same rows |",
        "|---|---|---|",
        *rows,
        "",
        *(f"- {line}" for line in card["verdict"]),
        "",
        *_slices(findings["slices"]),
        *_robustness(findings["robustness"]),
        *_section("More labels", findings["learning_curve"].sentences),
        *_section("Model", describe(detector)),
        *_section("Limits", list(LIMITS)),
    ]
    return "\n".join(lines)
