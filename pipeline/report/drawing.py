"""The look that all figures share, and how they reach their files and the page."""

import base64
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report.analysis import Analysis
from pipeline.report.document import Gallery, Picture
from pipeline.report.formatting import shortened

BLUE, RED, GREEN, GREY = "#2166ac", "#c8452f", "#1b8a4b", "#8a8f98"
# In inches. Two narrow figures stand side by side, and one fits a phone.
WIDE, NARROW = 9, 4.4
PAGE_PIXELS_PER_INCH = 105
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "savefig.dpi": 140,
    # TrueType, because publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
    # Class names come from the data, and a dollar sign in one is not mathematics.
    "text.parse_math": False,
}
matplotlib.rcParams.update(STYLE)

# Its name is its files', and its docstring the caption. It gives None where there is nothing worth drawing.
Drawing = Callable[[Analysis], Figure | None]


def panels(
    columns: int = 1, rows: int = 1, *, width: float = WIDE, height: float = 3, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).ravel())


def slanted(axes: Axes, names: Iterable[object]) -> None:
    labels = list(map(str, names))
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")


def class_names(classes: list[str]) -> list[str]:
    """A name that the font would draw as empty boxes is given by its place in the tables."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return [
        shortened(name, 20) if all(font.get_char_index(ord(letter)) for letter in name) else f"class {place}"
        for place, name in enumerate(classes, 1)
    ]


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@dataclass
class Figures:
    """Draws one target's figures. They have two folders, because `dvc plots` refuses one that holds a PDF."""

    analysis: Analysis
    png_folder: Path
    pdf_folder: Path

    def gallery(self, *drawings: Drawing) -> Gallery:
        return Gallery([self._saved(figure, draw) for draw in drawings if (figure := draw(self.analysis))])

    def _saved(self, figure: Figure, draw: Drawing) -> Picture:
        if self.analysis.dataset.facts["synthetic"]:
            figure.supxlabel("Synthetic data", x=0.995, ha="right", fontsize=7, color="grey")
        name = f"{self.analysis.target}-{draw.__name__}"
        figure.savefig(png := self.png_folder / f"{name}.png")
        # The layout is most of the work, and is done. With no date, the same figure gives the same file.
        figure.set_layout_engine(None)
        figure.savefig(self.pdf_folder / f"{name}.pdf", metadata={"CreationDate": None})
        width = round(figure.get_figwidth() * PAGE_PIXELS_PER_INCH)
        return Picture(data_url(png.read_bytes(), "png"), width, str(inspect.getdoc(draw)))
