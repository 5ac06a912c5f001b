"""The look that all figures share."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

BLUE, RED, GREEN, GREY = "#2166ac", "#c8452f", "#1b8a4b", "#8a8f98"
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "savefig.dpi": 120,
    # Class names come from the data, and a dollar sign in one is not mathematics.
    "text.parse_math": False,
}
matplotlib.rcParams.update(STYLE)


def panels(columns: int = 1, rows: int = 1, height: float = 3, **options: Any) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).ravel())


def slanted(axes: Any, names: list[Any]) -> None:
    axes.set_xticks(
        range(len(names)), [str(name)[:24] for name in names], rotation=45, ha="right", rotation_mode="anchor"
    )
