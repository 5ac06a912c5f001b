"""Figures of how the models behave. Each docstring is its figure's caption."""

import math

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from pipeline.items.classes import FAKE
from pipeline.report.analysis import Analysis
from pipeline.report.drawing import BLUE, GREY, NARROW, WIDE, class_names, panels, slanted
from pipeline.report.formatting import METHOD_TITLES, METRIC_TITLES
from pipeline.statistics.scores import reliability

# With more classes than this, their names and counts no longer fit.
LABELLED_CLASSES = 12
CURVES_IN_A_ROW = 4


def confusion_matrices(analysis: Analysis) -> Figure:
    """Test items by true and predicted class, for the first seed. Shade is the share of the row."""
    methods = [name for name in ("baseline", "grid", "mvir", "detector") if name in analysis.methods]
    figure, axes = panels(len(methods), sharey=True)
    classes = class_names(analysis.classes)
    for axis, method in zip(axes, methods, strict=True):
        counts = analysis.confusion(method)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        # Cells, and not an image, so that the PDF stays sharp.
        axis.pcolormesh(*[np.arange(len(classes))] * 2, shares, cmap="Blues", vmin=0, vmax=1)
        axis.set(title=METHOD_TITLES[method], xlabel="Predicted", ylim=(len(classes) - 0.5, -0.5), aspect="equal")
        if len(classes) <= LABELLED_CLASSES:
            slanted(axis, classes)
            axis.set_yticks(range(len(classes)), classes)
            size = 9 if len(classes) < 5 else 7
            for (row, column), count in np.ndenumerate(counts):
                colour = "white" if shares[row, column] > 0.55 else "black"
                axis.text(column, row, str(count), ha="center", va="center", color=colour, size=size, in_layout=False)
    axes[0].set_ylabel("True")
    return figure


def _loss_curves(analysis: Analysis, stage: str, cells: list[str]) -> Figure | None:
    """A cell's name is its model's, and then any classifier's after a slash."""
    if not cells:
        return None
    curves = analysis.results[stage].curves().filter(target=analysis.target, seed=analysis.params.seeds[0])
    columns, rows = min(len(cells), CURVES_IN_A_ROW), math.ceil(len(cells) / CURVES_IN_A_ROW)
    figure, axes = panels(columns, rows, width=min(WIDE, columns * NARROW), height=0.8 + 1.7 * rows)
    for axis, cell in zip(axes, cells, strict=False):
        model = cell.partition("/")[0]
        curve = curves.filter(pl.col("cell").str.split("/").list.first() == model)
        for split, colour in (("train", GREY), ("valid", BLUE)):
            axis.plot(curve["epoch"], curve[f"{split}_loss"], ".-", color=colour, label=split.capitalize())
        axis.set(title=model, xlabel="Epoch")
        axis.locator_params(axis="x", integer=True, nbins=5)
    for axis in axes[len(cells) :]:
        axis.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def training_curves(analysis: Analysis) -> Figure | None:
    """Each autoencoder's own objective by epoch, at the size that validation chose, for the first seed."""
    return _loss_curves(analysis, "grid", [row["cell"] for row in analysis.chosen_autoencoders.values()])


def mvir_training_curve(analysis: Analysis) -> Figure | None:
    """MViR's loss by epoch, for the first seed."""
    mvir = analysis.methods.get("mvir")
    return _loss_curves(analysis, "mvir", [mvir.row["cell"]] if mvir else [])


def calibration(analysis: Analysis) -> Figure:
    """Whether the probabilities mean what they say, on test. They do on the dotted line. A dot's area is its items."""
    truth, probabilities, event = analysis.truth, analysis.probabilities("detector"), "the predicted class"
    if analysis.fake is not None:
        of_fake = probabilities[:, analysis.fake]
        truth, probabilities, event = (truth != analysis.fake).astype(int), np.c_[of_fake, 1 - of_fake], FAKE
    elif len(analysis.classes) == 2:
        event = class_names(analysis.classes)[0]
    figure, (axis,) = panels(width=NARROW)
    sizes, stated, observed = reliability(truth, probabilities).T
    axis.plot([0, 1], [0, 1], ":", color=GREY)
    axis.scatter(stated, observed, s=8 + 150 * sizes / sizes.max(), color=BLUE)
    axis.set(xlabel=f"Probability of {event}", ylabel=f"Share labelled as {event}")
    return figure


def precision_and_recall(is_fake: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each threshold, from the highest. scikit-learn's would take longer to import than the report to write."""
    order = np.argsort(-probability)
    last_of_ties = np.flatnonzero(np.diff(probability[order], append=-1))
    caught = np.cumsum(is_fake[order])[last_of_ties]
    return caught / (last_of_ties + 1), caught / caught[-1]


def precision_recall(analysis: Analysis) -> Figure | None:
    """What another threshold would catch and cost, on test."""
    scores = analysis.detector["scores"]["detector"]
    if "fake_recall" not in scores:
        return None
    figure, (axis,) = panels(width=NARROW)
    for cell, colour in (("baseline", GREY), ("detector", BLUE)):
        of_fake = analysis.probabilities(cell)[:, analysis.fake]
        precision, recall = precision_and_recall(analysis.truth == analysis.fake, of_fake)
        axis.plot(recall, precision, color=colour, label=METHOD_TITLES[cell])
    axis.plot(scores["fake_recall"], scores["fake_precision"], "o", color=BLUE, label="At its threshold")
    axis.set(xlabel="Share of fakes caught", ylabel="Share of alarms that are fake", xlim=(0, 1.03), ylim=(0, 1.03))
    axis.legend(loc="lower left")
    return figure


def learning_curve(analysis: Analysis) -> Figure | None:
    """The score out of fold by the number of labels learned from. The band is its 95% interval."""
    if len(curve := pl.DataFrame(analysis.check("learning_curve").rows)) < 2:
        return None
    figure, (axis,) = panels(width=NARROW, height=2.6)
    labels, metric = curve["labels"], analysis.by
    axis.fill_between(labels, curve[f"{metric}_low"], curve[f"{metric}_high"], color=BLUE, alpha=0.15, linewidth=0)
    axis.plot(labels, curve[metric], "o-", color=BLUE)
    axis.set(xscale="log", xlabel="Labels", ylabel=METRIC_TITLES[metric])
    axis.minorticks_off()
    axis.set_xticks(labels, [f"{count:,}" for count in labels])
    return figure
