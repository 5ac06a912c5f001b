"""The page's tables, as text that is ready to show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.report.analysis import TITLES, Analysis
from pipeline.report.published import COLUMNS, TABLE_1
from pipeline.studies.results import choose
from pipeline.studies.verdicts import NEW_STORIES, SCORE_NAMES

MISTAKES = 6


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    words: int = 1  # how many columns on the left hold words, not numbers


def _score(row: dict[str, Any], name: str) -> str:
    spread = round(row.get(f"{name}_sd") or 0, 3)
    return f"{row[name]:.3f} ± {spread:.3f}" if spread else f"{row[name]:.3f}"


def headline(analysis: Analysis) -> Table:
    on_new_stories = analysis.scores_on(NEW_STORIES) if analysis.differing_on_new_stories else {}
    header, rows = ["Method", "Validation's choice", "Accuracy", "Macro-F1"], []
    for name, method in analysis.methods.items():
        scores = [
            f"{_score(method.row, f'test_{metric}')} ({low:.3f} to {high:.3f})"
            for metric, (low, high) in analysis.intervals[name].items()
        ]
        scores += [f"{score:.3f}" for score in on_new_stories.get(name, {}).values()]
        cell = method.row["cell"] if name != "baseline" and "/" in method.row["cell"] else ""
        rows.append([TITLES[name], cell.replace("+", ", ").replace("/", " with "), *scores])
    notes = [
        "Test scores, with 95% bootstrap intervals. The last two rows learned from the training and validation "
        "items, and the others from the training items alone, so compare within each set."
    ]
    if on_new_stories:
        header += ["Accuracy on new stories", "Macro-F1 on new stories"]
        notes.append(
            f"New stories are the {len(analysis.parts[NEW_STORIES]):,} test items whose story is not in train or valid."
        )
    if any("±" in cell for row in rows for cell in row):
        notes.append("± is the spread over seeds, where they changed the score.")
    return Table("", header, rows, " ".join(notes), 2)


def autoencoders(analysis: Analysis) -> Table:
    rows = []
    for name in analysis.params.autoencoders:
        cells = analysis.cells("grid", autoencoder=name)
        if row := choose(cells, analysis.by):
            scores = [_score(row, own) for own in (f"valid_{analysis.by}", "test_accuracy", "test_macro_f1")]
            rows.append(
                [
                    name,
                    f"{row['latent']} with {row['classifier']}",
                    *scores,
                    f"{cells['test_accuracy'].to_numpy().mean():.3f}",
                ]
            )
    header = [
        "Autoencoder",
        "Validation's choice",
        f"Validation {SCORE_NAMES[analysis.by]}",
        "Accuracy",
        "Macro-F1",
        "Mean accuracy of its cells",
    ]
    return Table("The autoencoders", header, rows, words=2)


def _class_columns(analysis: Analysis) -> dict[str, str]:
    scores = {"precision": "precision", "recall": "recall", "f1": "F1"} if len(analysis.classes) == 2 else {"f1": "F1"}
    return {
        f"test_{key}_{label}": f"{label} {title}" for label in analysis.classes[:8] for key, title in scores.items()
    }


def mvir_study(analysis: Analysis, stage: str, title: str) -> Table:
    cells, columns, rows = analysis.cells(stage), _class_columns(analysis), []
    variants = [
        method for cell in cells.get_column("cell", default=[]) if (method := analysis.chosen(stage, cell=cell))
    ]
    if variants and (main := analysis.methods.get("mvir")):
        others = [own for own in variants if not np.array_equal(own.predicted, main.predicted)]
        claims = dict(
            zip((own.row["cell"] for own in others), analysis.compare([(own, main) for own in others]), strict=True)
        )
        for row in (own.row for own in variants):
            claim = claims.get(row["cell"])
            change = f"{100 * claim.lead:+.1f} ({claim.p_value})" if claim else "the same"
            rows.append([row["cell"], _score(row, "test_accuracy"), *(_score(row, name) for name in columns), change])
    note = f"The last column is the change in {SCORE_NAMES[analysis.by]}, in points, against MViR as configured."
    return Table(title, ["Model", "Accuracy", *columns.values(), "Change"], rows, note)


def published(analysis: Analysis) -> Table:
    quoted = TABLE_1.get(analysis.dataset.source.reader, {})
    rows = [[f"{name} (quoted)", *(f"{value:.3f}" for value in values)] for name, values in quoted.items()]
    for name in ("mvir", "detector"):
        if quoted and name in analysis.methods:
            rows.append(
                [
                    f"{TITLES[name]} (measured here)",
                    *(_score(analysis.methods[name].row, f"test_{own}") for own in COLUMNS),
                ]
            )
    note = (
        "The quoted rows are from the MViR paper, and are not like for like: its authors fine-tune both backbones and "
        f"report their best epoch on the test set. Items with an image here: {analysis.dataset.has_image.mean():.0%}."
    )
    return Table(
        "Beside the published scores (Table 1)", ["Model", "Accuracy", *_class_columns(analysis).values()], rows, note
    )


def candidates(analysis: Analysis) -> Table:
    rows = [
        [
            own["name"],
            own["model"],
            f"{own['log_loss']:.3f}",
            f"{own['accuracy']:.3f}",
            *(f"{own['weights'][kind]:.2f}" if kind in own["weights"] else "" for kind in ("text", "image")),
        ]
        for own in analysis.detector["candidates"]
    ]
    header = ["Candidate", "Model", "Log loss", "Accuracy", "Weight", "Weight with an image"]
    width = 6 if any(row[5] for row in rows) else 5
    note = "Out of fold, over the training and validation items. A candidate with no weight added too little."
    return Table("What the detector is made of", header[:width], [row[:width] for row in rows], note, 2)


def mistakes(analysis: Analysis) -> Table:
    probabilities, called = analysis.probabilities("detector"), analysis.methods["detector"].predicted[0]
    sureness = probabilities[np.arange(len(called)), called]
    wrong = [item for item in np.argsort(-sureness, kind="stable") if called[item] != analysis.truth[item]]
    texts = analysis.dataset.items["text"].gather(analysis.dataset.rows["test"])
    rows = [
        [
            shortened(texts[int(item)]),
            analysis.classes[analysis.truth[item]],
            analysis.classes[called[item]],
            f"{sureness[item]:.3f}",
        ]
        for item in wrong[:MISTAKES]
    ]
    return Table("The detector's most confident mistakes", ["Text", "Label", "Predicted", "Probability"], rows, words=3)


def shortened(text: str, length: int = 220) -> str:
    return text if len(text) <= length else text[:length] + "…"


def all_tables(analysis: Analysis) -> list[Table]:
    tables = [
        autoencoders(analysis),
        published(analysis),
        mvir_study(analysis, "mvir_ablations", "MViR without each part (Table 3)"),
        mvir_study(analysis, "mvir_layers", "MViR by its number of fusion layers (Table 4)"),
        mvir_study(analysis, "mvir_views", "MViR by its number of views"),
        candidates(analysis),
        mistakes(analysis),
    ]
    return [table for table in tables if table.rows]
