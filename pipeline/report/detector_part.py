"""The report's first part: how good a detector is, where it goes wrong, and when not to trust it."""

import numpy as np
import polars as pl

from pipeline import layout
from pipeline.report import answers, diagnostics
from pipeline.report.analysis import Analysis
from pipeline.report.document import Block, Bullets, Paragraph, Part, Section, Table
from pipeline.report.drawing import Figures
from pipeline.report.formatting import (
    METHOD_TITLES,
    METRIC_TITLES,
    SHARE,
    Row,
    number,
    shortened,
    span,
    with_interval,
)
from pipeline.report.metrics import failures
from pipeline.studies.verdicts import LIMITS

MISTAKES, FIRST_ROWS = 20, 8
LONGEST_VALUE = 60
SCORE_TITLES = METRIC_TITLES | {
    "fake_recall": "Fakes caught (recall)",
    "fake_precision": "Alarms that are fake (precision)",
    "average_precision": "Average precision",
    "calibration_error": "Calibration error",
}


def detector_part(analysis: Analysis, figures: Figures) -> Part:
    sections = [
        Section("", _opening(analysis)),
        Section(
            "Its mistakes",
            [
                _classes(analysis),
                _mistakes(analysis),
                figures.gallery(diagnostics.precision_recall, diagnostics.calibration),
            ],
        ),
        Section("Labels to check", [_finding(analysis, "review"), _doubtful_labels(analysis)]),
        Section("Slices", [_finding(analysis, "slices"), *_slices(analysis)]),
        Section("Robustness", [_finding(analysis, "robustness"), _robustness(analysis)]),
        Section(
            "Would more labels help?",
            [
                _finding(analysis, "learning_curve"),
                figures.gallery(diagnostics.learning_curve),
                _learning_curve(analysis),
            ],
        ),
        Section(
            "Its limits",
            [
                Bullets(list(LIMITS)),
                Bullets(analysis.dataset.facts["findings"], opening="The data's audit", style="box"),
            ],
        ),
        Section("How it was chosen", [_candidates(analysis)]),
    ]
    dataset = analysis.dataset
    return Part(
        f"{analysis.title}: the detector", [dataset.name, analysis.target], sections, dataset.facts["synthetic"]
    )


def _opening(analysis: Analysis) -> list[Block]:
    dataset = analysis.dataset
    failed = [
        f"{failure['stage']}, {failure['cell']}: {failure['error']}"
        for failure in failures(analysis.results)
        if failure["target"] == analysis.target
    ]
    return [
        Paragraph(" ".join(answers.lead(analysis)), style="lead"),
        Bullets(
            [line for line in dataset.facts["findings"] if line.startswith("Shortcut")],
            opening="A trivial rule nearly gives the label, so the scores may not hold on new items.",
            style="alarm",
        ),
        Bullets(failed, opening=f"Failed cells: {len(failed)}. The results leave them out.", style="alarm"),
        _scores(analysis),
        Bullets(analysis.detector["description"], opening="What it is made of", style="box"),
    ]


def _scores(analysis: Analysis) -> Table:
    def cell(method: str, stored_as: str, score: str) -> str:
        interval = analysis.intervals[method].get(score)
        return number(analysis.detector["scores"][stored_as][score]) + (f" {span(*interval)}" if interval else "")

    rows = [
        [title, cell("detector", "detector", score), cell("detector_baseline", "baseline", score)]
        for score, title in SCORE_TITLES.items()
        if score in analysis.detector["scores"]["detector"]
    ]
    folder = layout.MODELS / analysis.dataset.name / analysis.target
    return Table(
        "detector",
        "The detector on the test split",
        ["Score", METHOD_TITLES["detector"], "TF-IDF on the same rows"],
        rows,
        note=f"With 95% intervals. The detector is in {folder.as_posix()}.",
    )


def _classes(analysis: Analysis) -> Table:
    counts, rows = analysis.confusion("detector"), []
    wrong = counts - np.diag(counts.diagonal())
    for place, name in enumerate(analysis.classes):
        right, labelled, predicted = counts[place, place], counts[place].sum(), counts[:, place].sum()
        taken_for = shortened(analysis.classes[wrong[place].argmax()], LONGEST_VALUE)
        rows.append(
            [
                shortened(name, LONGEST_VALUE),
                f"{labelled:,}",
                f"{labelled - right:,}",
                number(right / labelled if labelled else None),
                number(right / predicted if predicted else None),
                f"{taken_for} ({wrong[place].max():,})" if wrong[place].any() else "",
            ]
        )
    header = ["Label", "Test items", "Wrong", "Recall", "Precision", "Most often taken for"]
    width = len(header) if len(analysis.classes) > 2 else len(header) - 1
    note = "Recall is the share of a label's items that were found. Precision is how often predicting it was right."
    return Table("classes", "Mistakes by label", header[:width], [row[:width] for row in rows], note=note)


def _probability_title(analysis: Analysis) -> str:
    return "Probability of fake" if analysis.fake is not None else "Probability of the predicted class"


def _item_cells(item: Row) -> list[str]:
    names = (shortened(item[column], LONGEST_VALUE) for column in ("label", "prediction"))
    return [shortened(item["id"]), shortened(item["text"]) or "(no text)", *names]


def _mistakes(analysis: Analysis) -> Table:
    probabilities, predicted = analysis.probabilities("detector"), analysis.methods["detector"].predicted[0]
    of_prediction = probabilities[np.arange(len(predicted)), predicted]
    test = analysis.dataset.items[analysis.dataset.rows["test"]].select(
        "id",
        "text",
        label=analysis.target,
        prediction=pl.Series(analysis.classes).gather(predicted),
        probability=of_prediction if analysis.fake is None else probabilities[:, analysis.fake],
        confidence=of_prediction,
    )
    wrong = test.filter(pl.col("label") != pl.col("prediction"))
    # The predictions take turns, or a threshold far from a half would fill the table with one kind of mistake.
    turn = pl.col("confidence").rank("ordinal", descending=True).over("prediction")
    surest = wrong.sort(turn, "prediction").head(MISTAKES)
    rows = [[*_item_cells(item), number(item["probability"])] for item in surest.iter_rows(named=True)]
    return Table(
        "mistakes",
        "Its most confident mistakes",
        ["Id", "Text", "Label", "Predicted", _probability_title(analysis)],
        rows,
        note=f"The test split has {len(wrong):,}. These are the surest of each prediction, in turn.",
        word_columns=4,
        long_column=1,
        folded_after=FIRST_ROWS,
    )


def _finding(analysis: Analysis, check: str) -> Paragraph:
    return Paragraph(" ".join(analysis.check(check).sentences))


def _doubtful_labels(analysis: Analysis) -> Table:
    rows = [
        [*_item_cells(item), item["split"], number(item["probability"]), number(item["doubt"])]
        for item in analysis.check("review").rows
    ]
    return Table(
        "doubtful_labels",
        "The most doubtful labels",
        ["Id", "Text", "Label", "Predicted", "Split", _probability_title(analysis), "Doubt"],
        rows,
        note="The probability is from a model that had not learned from the item. The doubt, from 0 to 1, also "
        "weighs the labels of similar items. Every labelled item is in "
        f"{analysis.detector_folder.as_posix()}/review-{analysis.target}.csv.",
        word_columns=5,
        long_column=1,
        folded_after=FIRST_ROWS,
    )


def _slices(analysis: Analysis) -> list[Table]:
    """One table for each column."""
    rates = {"false_alarm_rate": "False alarms", "miss_rate": "Misses"} if analysis.fake is not None else {}
    note = "On the test split, with 95% intervals."
    if rates:
        note += " False alarms are a share of the items that are not fake, and misses a share of the fakes."
    by_column: dict[str, list[list[str]]] = {}
    for row in analysis.check("slices").rows:
        by_column.setdefault(shortened(row["slice"], LONGEST_VALUE), []).append(
            [
                shortened(row["value"], LONGEST_VALUE),
                f"{row['items']:,}",
                *(with_interval(row, rate, ".0%") for rate in rates),
                *(with_interval(row, metric) for metric in METRIC_TITLES),
            ]
        )
    titles = ["Items", *rates.values(), *METRIC_TITLES.values()]
    return [
        Table(f"slice_{place}", f"Scores by {column}", [column, *titles], rows, note=note, folded_after=FIRST_ROWS)
        for place, (column, rows) in enumerate(by_column.items(), 1)
    ]


def _robustness(analysis: Analysis) -> Table:
    rewrites = analysis.check("robustness").rows
    rows = [
        [
            row["rewrite"].capitalize(),
            with_interval(row, "flip_rate", SHARE),
            number(row["rewritten_accuracy"]),
            f"{row['changed']:,}",
        ]
        for row in rewrites
    ]
    note = "".join(
        f"On {row['items']:,} test items, with 95% intervals. Unchanged, their accuracy is {row['accuracy']:.3f}."
        for row in rewrites[:1]
    )
    header = ["Rewrite", "Predictions flipped", "Accuracy", "Texts changed"]
    return Table("robustness", "What harmless rewrites do", header, rows, note=note)


def _learning_curve(analysis: Analysis) -> Table:
    points = analysis.check("learning_curve").rows
    rows = [[f"{row['labels']:,}", *(with_interval(row, metric) for metric in METRIC_TITLES)] for row in points]
    note = "Out of fold, with 95% intervals."
    return Table("learning_curve", "Scores by number of labels", ["Labels", *METRIC_TITLES.values()], rows, note=note)


def _candidates(analysis: Analysis) -> Table:
    candidates = analysis.detector["candidates"]
    titles = {
        "text": "Weight",
        "image": "Weight with an image",
        "text, without columns": "Without the columns",
        "image, without columns": "With an image, without the columns",
    }
    routes = [route for route in titles if any(route in candidate["weights"] for candidate in candidates)]
    rows = [
        [
            candidate["name"],
            candidate["model"],
            number(candidate["log_loss"]),
            number(candidate["accuracy"]),
            *(number(candidate["weights"].get(route), ".2f") for route in routes),
        ]
        for candidate in candidates
    ]
    return Table(
        "candidates",
        "The candidates",
        ["Candidate", "Model", "Log loss", "Accuracy", *(titles[route] for route in routes)],
        rows,
        note="Out of fold, over the training and validation items. A candidate with no weight added too little.",
        word_columns=2,
        long_column=1,
    )
