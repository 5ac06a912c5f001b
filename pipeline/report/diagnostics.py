"""Figures of how the models behave. Each docstring is its figure's caption."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_curve

from pipeline.items.classes import FAKE
from pipeline.report.analysis import TITLES, Analysis
from pipeline.report.drawing import BLUE, GREY, panels, slanted
from pipeline.statistics.scores import reliability
from pipeline.studies.results import choose

# With more classes than this, their names and counts no longer fit.
LABELLED_CLASSES = 12


def confusion_matrices(analysis: Analysis) -> Figure:
    """Test items by true and predicted class, for the first seed. Shade is the share of the row."""
    names = [name for name in ("baseline", "grid", "mvir", "detector") if name in analysis.methods]
    figure, axes = panels(len(names), sharey=True)
    size = len(analysis.classes)
    for axis, name in zip(axes, names, strict=True):
        counts = confusion_matrix(analysis.truth, analysis.methods[name].predicted[0], labels=range(size))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axis.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axis.set(title=TITLES[name], xlabel="Predicted")
        if size <= LABELLED_CLASSES:
            slanted(axis, analysis.classes)
            axis.set_yticks(range(size), [label[:24] for label in analysis.classes])
            for (row, column), count in np.ndenumerate(counts):
                colour = "white" if shares[row, column] > 0.55 else "black"
                axis.text(column, row, count, ha="center", va="center", color=colour, fontsize=9 if size < 5 else 7)
    axes[0].set_ylabel("True")
    return figure


def training_curves(analysis: Analysis) -> Figure | None:
    """Loss by epoch for the first seed: each model on its own objective, at the size that validation chose."""
    curves = {}
    for stage, settings in [*(("grid", {"autoencoder": name}) for name in analysis.params.autoencoders), ("mvir", {})]:
        if row := choose(analysis.cells(stage, **settings), analysis.by):
            name = row["cell"].partition("/")[0]
            own = analysis.results[stage].curves().filter(target=analysis.target, seed=analysis.params.seeds[0])
            curves[name] = own.filter(own["cell"].str.split("/").list.first() == name)
    if not curves:
        return None
    rows = -(-len(curves) // 4)
    figure, axes = panels(4, rows, 0.4 + 1.8 * rows)
    for axis, (name, curve) in zip(axes, curves.items(), strict=False):
        for split, colour in (("train", GREY), ("valid", BLUE)):
            axis.plot(curve["epoch"], curve[f"{split}_loss"], ".-", color=colour, label=split.capitalize())
        axis.set(title=name, xlabel="Epoch")
        axis.locator_params(axis="x", integer=True, nbins=5)
    for axis in axes[len(curves) :]:
        axis.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def detector_probabilities(analysis: Analysis) -> Figure:
    """The detector on test: whether its probabilities mean what they say and, for fakes, precision against recall."""
    has_fake = FAKE in analysis.classes and (is_fake := analysis.truth == analysis.classes.index(FAKE)).any()
    figure, axes = panels(1 + int(has_fake), height=3.4)
    sizes, stated, observed = reliability(analysis.truth, analysis.probabilities("detector")).T
    axes[0].plot([0, 1], [0, 1], ":", color=GREY)
    axes[0].scatter(stated, observed, s=8 + 150 * sizes / sizes.max(), color=BLUE)
    event = analysis.classes[0][:24] if len(analysis.classes) == 2 else "the predicted class"
    axes[0].set(title="Reliability (area: items)", xlabel=f"Stated probability of {event}", ylabel="Observed share")
    if has_fake:
        for cell, colour, title in (("baseline", GREY, "TF-IDF baseline"), ("detector", BLUE, "Detector")):
            precision, recall, _ = precision_recall_curve(
                is_fake, analysis.probabilities(cell)[:, analysis.classes.index(FAKE)]
            )
            axes[1].plot(recall[:-1], precision[:-1], color=colour, label=title)
        scores = analysis.detector["scores"]["detector"]
        axes[1].plot(scores["fake_recall"], scores["fake_precision"], "o", color=BLUE, label="At its threshold")
        axes[1].set(
            title="Precision and recall",
            xlabel="Share of fakes caught",
            ylabel="Share of alarms that are fake",
            ylim=(0, 1.03),
        )
        axes[1].legend(loc="lower left")
    return figure


FIGURES = (confusion_matrices, training_curves, detector_probabilities)
