"""Figures 3 to 6 of the autoencoder paper and Figure 3 of MViR. Each docstring is its figure's caption."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from pipeline.report.analysis import Analysis
from pipeline.report.drawing import BLUE, GREEN, GREY, RED, panels, slanted
from pipeline.studies.results import choose

# Fewer cells than this have no spread worth drawing, and the table shows them better.
LEAST_CELLS = 5


def cells_above_the_mean(analysis: Analysis) -> Figure | None:
    """How many of the grid's cells are at or above its mean test accuracy, and how many below (Figure 3)."""
    if len(cells := analysis.cells("grid")) < LEAST_CELLS:
        return None
    mean = cells["test_accuracy"].to_numpy().mean()
    figure, axes = panels(3, sharey=True)
    for axis, column in zip(axes, ("latent", "autoencoder", "classifier"), strict=True):
        above = (pl.col("test_accuracy") >= mean - 1e-12).sum()
        counts = cells.group_by(column, maintain_order=True).agg(above=above, below=pl.len() - above)
        axis.bar(range(len(counts)), counts["above"], color=BLUE, label=f"At or above the mean, {mean:.3f}")
        axis.bar(range(len(counts)), counts["below"], bottom=counts["above"], color=RED, label="Below it")
        slanted(axis, counts[column].to_list())
        axis.set_title("Latent size" if column == "latent" else column.capitalize())
    axes[0].set_ylabel("Cells")
    axes[0].locator_params(axis="y", integer=True)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def accuracy_by_autoencoder(analysis: Analysis) -> Figure | None:
    """Test accuracy over all latent sizes and classifiers, for each autoencoder (Figure 4), with PCA beside them."""
    if (cells := analysis.cells("grid")).is_empty():
        return None
    groups = {str(name): part["test_accuracy"] for (name,), part in cells.group_by("autoencoder", maintain_order=True)}
    if max(map(len, groups.values())) < LEAST_CELLS:
        return None
    if len(pca := analysis.cells("references", reference="pca")):
        groups["PCA"] = pca["test_accuracy"]
    figure, (axis,) = panels()
    axis.boxplot([box.to_numpy() for box in groups.values()], tick_labels=list(groups), medianprops={"color": BLUE})
    for name, title, style in (("majority", "Majority class", ":"), ("baseline", "TF-IDF baseline", "--")):
        if name in analysis.methods:
            axis.axhline(analysis.methods[name].row["test_accuracy"], color=GREY, linestyle=style, label=title)
    axis.set_ylabel("Test accuracy")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def single_against_fused(analysis: Analysis) -> Figure | None:
    """Each view alone, against the autoencoder that validation chose for the same classifier (Figure 5)."""
    single, grid = analysis.cells("single_views"), analysis.cells("grid")
    if single.is_empty() or grid.is_empty():
        return None
    groups = list(single.group_by("classifier", maintain_order=True))
    figure, axes = panels(len(groups), sharey=True)
    for axis, ((classifier,), views) in zip(axes, groups, strict=True):
        axis.plot(views["test_accuracy"], "x", color=GREEN, label="The view alone")
        if fused := choose(grid.filter(classifier=classifier), analysis.by):
            axis.plot([fused["test_accuracy"]] * len(views), "o", color=BLUE, markersize=4, label="All views, fused")
        axis.set_xticks(range(len(views)), views["view"], rotation=90)
        axis.set(title=classifier, xlim=(-0.6, len(views) - 0.4))
    axes[0].set_ylabel("Test accuracy")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def view_subsets(analysis: Analysis) -> Figure | None:
    """Each subset of the views, with the classifier that validation chose for it (Figure 6)."""
    if "all_views" not in analysis.methods:
        return None
    subsets = analysis.by_subset().sort("test_macro_f1", maintain_order=True)
    names = analysis.params.views_of(analysis.dataset.name)
    full, scores = analysis.methods["all_views"].row, subsets["test_macro_f1"].to_numpy()
    figure, (top, bottom) = panels(1, 2, height=4, sharex=True, height_ratios=[3, 2])
    colours = np.where(scores > full["test_macro_f1"], GREEN, GREY)
    colours[subsets["views"].to_numpy() == full["views"]] = BLUE
    for colour, title in ((BLUE, "All views"), (GREEN, "Above all views"), (GREY, "Not above")):
        top.scatter(np.flatnonzero(colours == colour), scores[colours == colour], s=12, color=colour, label=title)
    chosen = subsets["views"].to_list().index(analysis.methods["subset"].row["views"])
    top.scatter(chosen, scores[chosen], s=90, facecolors="none", edgecolors=RED, label="Validation's choice")
    top.axhline(full["test_macro_f1"], color=BLUE, linewidth=0.6)
    top.set_ylabel("Test macro-F1")
    columns, rows = np.nonzero([[name in views.split("+") for name in names] for views in subsets["views"]])
    bottom.scatter(columns, rows, s=9, c=colours[columns], linewidths=0)
    bottom.set_yticks(range(len(names)), names)
    bottom.set(xticks=[], xlabel="Subsets, by score", ylim=(len(names) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def mvir_views(analysis: Analysis) -> Figure | None:
    """MViR by its number of views (Figure 3 of its paper). Bars, if any, are the spread over seeds."""
    if (cells := analysis.cells("mvir_views")).is_empty():
        return None
    figure, axes = panels(2, sharey=True)
    for axis, score, title in zip(axes, ("accuracy", "macro_f1"), ("Accuracy", "Macro-F1"), strict=True):
        for split, colour in (("valid", GREY), ("test", BLUE)):
            spread = cells[f"{split}_{score}_sd"].to_numpy()  # NaN, which draws no bar, where nothing varied
            axis.errorbar(
                cells["views"].to_numpy(),
                cells[f"{split}_{score}"].to_numpy(),
                spread,
                marker="o",
                color=colour,
                label=split.capitalize(),
            )
        if probe := analysis.methods.get("probe"):
            axis.axhline(probe.row[f"test_{score}"], color=RED, linestyle="--", label="Probe, on test")
        axis.set(title=title, xlabel="Views", xticks=cells["views"].to_list())
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
