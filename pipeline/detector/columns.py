"""Which columns of a new table to read: those that the user names, or else those used in training."""

from collections.abc import Sequence

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.tables.table import column_key
from pipeline.detector.model import Detector
from pipeline.errors import UserError


def trained_source(detector: Detector) -> Source:
    """For a public dataset, the columns of its own files."""
    source = Source(**detector.reading["source"])
    known = READERS.get(source.reader)
    return source.changed(**known.columns) if known else source


def present(names: Sequence[str | None], columns: Sequence[str]) -> bool:
    keys = set(map(column_key, columns))
    return bool(names) and all(name and column_key(name) in keys for name in names)


def default_text(trained: Source, columns: Sequence[str], where: object) -> list[str]:
    for names in (trained.text, ["text"], columns if len(columns) == 1 else []):
        if present(names, columns):
            return list(names)
    raise UserError(
        f"{where} does not have the text column{'s' * (len(trained.text) > 1)} used in training "
        f"({', '.join(trained.text) or 'text'}). Name one with --text, or text= in Python. "
        f"It has: {', '.join(repr(column[:40]) for column in columns)}."
    )


def default_image(trained: Source, columns: Sequence[str]) -> str | None:
    return next((name for name in (*trained.image, "image", "images") if present([name], columns)), None)
