"""The tables of the papers' studies."""

import numpy as np

from pipeline.report.analysis import MVIR_STAGES, Analysis, Method
from pipeline.report.document import Table
from pipeline.report.formatting import (
    METHOD_TITLES,
    METRIC_TITLES,
    WHO_LEARNED_FROM_WHAT,
    backbones,
    number,
    shortened,
    span,
    with_spread,
)
from pipeline.report.published import COLUMNS, TABLE_1
from pipeline.studies.verdicts import NEW_STORIES, SCORE_NAMES

CLASSES_SHOWN = 8


def methods(analysis: Analysis) -> Table:
    on_new_stories = analysis.scores_on(NEW_STORIES) if analysis.differing_on_new_stories else {}
    header, rows = ["Method", "Validation's choice", *METRIC_TITLES.values()], []
    for name, method in analysis.methods.items():
        scores = [
            f"{with_spread(method.row, f'test_{metric}')} {span(*interval)}"
            for metric, interval in analysis.intervals[name].items()
        ]
        scores += map(number, on_new_stories.get(name, {}).values())
        cell = method.row["cell"] if name != "baseline" and "/" in method.row["cell"] else ""
        rows.append([METHOD_TITLES[name], cell.replace("+", ", ").replace("/", " with "), *scores])
    notes = ["With 95% intervals.", WHO_LEARNED_FROM_WHAT]
    if on_new_stories:
        header += [f"{title} on new stories" for title in METRIC_TITLES.values()]
        notes.append(
            f"New stories are the {len(analysis.parts[NEW_STORIES]):,} test items whose story is not in train or valid."
        )
    if any("±" in cell for row in rows for cell in row):
        notes.append("± is the spread over seeds, where they changed the score.")
    return Table("methods", "Every method on the test split", header, rows, note=" ".join(notes), word_columns=2)


def autoencoders(analysis: Analysis) -> Table:
    rows = [
        [
            name,
            f"{row['latent']} with {row['classifier']}",
            *(with_spread(row, score) for score in (f"valid_{analysis.by}", "test_accuracy", "test_macro_f1")),
            number(analysis.cells("grid", autoencoder=name)["test_accuracy"].to_numpy().mean()),
        ]
        for name, row in analysis.chosen_autoencoders.items()
    ]
    header = [
        "Autoencoder",
        "Validation's choice",
        f"Validation {SCORE_NAMES[analysis.by]}",
        *METRIC_TITLES.values(),
        "Mean accuracy of its cells",
    ]
    return Table("autoencoders", "The autoencoders", header, rows, word_columns=2)


def training(analysis: Analysis) -> Table:
    rows = [
        [
            name,
            str(row["latent"]),
            number(row["epochs"], ".0f"),
            number(row["objective_gain"], ".2%"),
            number(row["pca_overlap"]),
        ]
        for name, row in analysis.chosen_autoencoders.items()
    ]
    return Table(
        "training",
        "What training changed",
        ["Autoencoder", "Latent size", "Epochs", "Gain over the start", "Overlap with PCA"],
        rows,
        note="For the first seed, at the size that validation chose; grid.csv has every size. The gain is the fall in "
        "the model's own objective on validation. The overlap is the mean squared canonical correlation: at 1, the "
        "latent spans the same space as PCA.",
    )


def _class_columns(analysis: Analysis) -> dict[str, str]:
    scores = {"precision": "precision", "recall": "recall", "f1": "F1"} if len(analysis.classes) == 2 else {"f1": "F1"}
    return {
        f"test_{score}_{label}": f"{shortened(label, 24)} {title}"
        for label in analysis.classes[:CLASSES_SHOWN]
        for score, title in scores.items()
    }


def _whole_mvir(analysis: Analysis, tuned_layers: int) -> Method | None:
    """MViR as configured, but with its backbones tuned as a study's are, so that a variant differs in one thing."""
    params = analysis.params
    for stage in MVIR_STAGES:
        for row in analysis.cells(stage).iter_rows(named=True):
            is_ablated = stage == "mvir_ablations" and row["cell"] != METHOD_TITLES["mvir"]
            shape = (row["views"], row["layers"], row["tuned_layers"])
            if not is_ablated and shape == (params.views, params.mvir.layers, tuned_layers):
                return analysis.chosen(stage, cell=row["cell"])
    return None


def mvir_study(analysis: Analysis, stage: str, title: str) -> Table:
    cells, columns = analysis.cells(stage).get_column("cell", default=[]), _class_columns(analysis)
    variants = {cell: method for cell in cells if (method := analysis.chosen(stage, cell=cell))}
    tuned_layers = max((method.row["tuned_layers"] for method in variants.values()), default=0)
    header, note = ["Model", "Accuracy", *columns.values(), "View overlap"], f"All with {backbones(tuned_layers)}."
    rows = {
        cell: [
            cell,
            *(with_spread(method.row, score) for score in ("test_accuracy", *columns)),
            number(method.row["view_overlap"], ".2f"),
        ]
        for cell, method in variants.items()
    }
    if variants and (whole := _whole_mvir(analysis, tuned_layers)):
        differing = [cell for cell in variants if not np.array_equal(variants[cell].predicted, whole.predicted)]
        claims = dict(zip(differing, analysis.compare([(variants[cell], whole) for cell in differing]), strict=True))
        for cell, row in rows.items():
            row.append(f"{100 * claim.lead:+z.1f} ({claim.p_value})" if (claim := claims.get(cell)) else "the same")
        header.append("Change")
        note += (
            f" The change is in points of {SCORE_NAMES[analysis.by]}, against the whole MViR with "
            f"{whole.row['views']} views, {whole.row['layers']} fusion layers and the same backbones."
        )
    return Table(stage, title, header, list(rows.values()), note=note)


def published(analysis: Analysis) -> Table:
    quoted = TABLE_1.get(analysis.dataset.source.reader, {})
    rows = [[f"{name} (quoted)", *map(number, scores)] for name, scores in quoted.items()]
    for name in ("mvir", "detector"):
        if quoted and (method := analysis.methods.get(name)):
            scores = (with_spread(method.row, f"test_{column}") for column in COLUMNS)
            rows.append([f"{METHOD_TITLES[name]} (measured here)", *scores])
    return Table(
        "published",
        "Beside the MViR paper's Table 1",
        ["Model", "Accuracy", *_class_columns(analysis).values()],
        rows,
        note="The quoted rows are not like for like: the paper's authors fine-tune both backbones whole, and report "
        f"their best epoch on the test set. Items with an image here: {analysis.dataset.has_image.mean():.0%}.",
    )
