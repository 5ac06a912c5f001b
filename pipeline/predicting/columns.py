"""Which columns of a new table to read: those that the user names, or else those used in training."""

from collections.abc import Collection

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.tables.table import Table
from pipeline.detector.model import Detector
from pipeline.errors import UserError


def trained_source(detector: Detector) -> Source:
    """For a public dataset, the columns of its own files."""
    source = Source(**detector.reading["source"])
    known = READERS.get(source.reader)
    return source.changed(**known.columns) if known else source


def default_text(trained: Source, table: Table) -> list[str]:
    for names in (trained.text, ["text"], table.columns if len(table.columns) == 1 else []):
        if names and all(map(table.has, names)):
            return list(names)
    raise UserError(
        f"{table.path} does not have the text column{'s' * (len(trained.text) > 1)} used in training "
        f"({', '.join(trained.text) or 'text'}). Name one with --text, or text= in Python. "
        f"It has: {', '.join(repr(column[:40]) for column in table.columns) or 'no columns'}."
    )


def default_images(trained: Source, table: Table) -> list[str]:
    return _first_present([trained.image, ["image"], ["images"]], table)


def present_columns(detector: Detector, table: Table) -> list[str]:
    return list(filter(table.has, detector.columns))


def absent_columns(detector: Detector, given: Collection[str]) -> list[str]:
    """A line on the metadata that was not given, if any was not."""
    absent = ", ".join(repr(name) for name in detector.columns if name not in given)
    return [f"The detector reads columns that are absent here: {absent}."] if absent else []


def default_labels(trained: Source, target: str, table: Table) -> list[str]:
    """A column that training knew by its number may hold anything here."""
    return _first_present([[name for name in trained.label if not name.isdecimal()], [target]], table)


def _first_present(alternatives: list[list[str]], table: Table) -> list[str]:
    return next(iter(table.present(alternatives)), [])
