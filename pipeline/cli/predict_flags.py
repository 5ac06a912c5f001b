"""How `predict` reads its table: as the flags say, and otherwise as in training."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.tables.table import Table, cell_text
from pipeline.detector.model import Detector
from pipeline.predicting.columns import default_images, default_labels, default_text, present_columns, trained_source

SAMPLE_ROWS = 50


def source_for(detector: Detector, arguments: Namespace) -> Source:
    trained = trained_source(detector)
    options = {"sheet": arguments.sheet, "encoding": arguments.encoding, "language": trained.language}
    if not arguments.text and _has_numbered_layout(arguments.file, trained, options):
        columns = trained.model_dump(include={"reader", "text", "label", "image"})
        # A public reader knows the numbers of the columns that it names.
        columns["column"] = [name for name in detector.columns if name.isdecimal() or trained.reader != "table"]
    else:
        columns = _named_columns(detector, arguments, options)
    columns |= {flag: value for flag in ("label", "image", "id") if (value := getattr(arguments, flag))}
    return Source(**columns, **options)


def idle_flags(detector: Detector, source: Source, arguments: Namespace) -> Iterator[str]:
    """A line for each flag that changes nothing. They are allowed, so that `add`'s flags can be used again."""
    reasons = {"id": "every column comes back as it was"}
    if not detector.reads_images:
        reasons |= dict.fromkeys(("image", "images"), "this detector reads no images")
    elif not source.image:
        reasons["images"] = "no column names the images. Give one with --image"
    if not arguments.output:
        reasons["overwrite"] = "there is no -o"
    yield from (f"--{flag} had no effect: {why}." for flag, why in reasons.items() if getattr(arguments, flag))


def _has_numbered_layout(path: Path, trained: Source, options: dict[str, Any]) -> bool:
    """Columns that training knew by number are used only if the labels show that the file is laid out alike."""
    numbers = [*trained.text, *(trained.label[:1] or [""])]
    if not all(number.isdecimal() for number in numbers):
        return False
    table = Table(path, numbers, required=False, **options)
    if max(map(int, numbers)) > len(table.columns):
        return False
    values = [labels.tidy(cell_text(row.cells[int(numbers[-1]) - 1])) for row in islice(table, SAMPLE_ROWS)]
    known = sum(bool(value and len(value) < 30 and labels.to_class(value, trained)) for value in values)
    return known > 0.9 * len(values) or not any(values)


def _named_columns(detector: Detector, arguments: Namespace, options: dict[str, Any]) -> dict[str, Any]:
    trained = trained_source(detector)
    likely = arguments.text or [name for name in (*trained.text, "text") if not name.isdecimal()]
    wanted = [*likely, *arguments.label]
    table = Table(arguments.file, wanted, required=False, **options)
    text = arguments.text or default_text(trained, table)
    if not arguments.text and text != trained.text:
        # In a sheet, a lone column that is not called text has no header: its first line is an item.
        text = text if table.has("text") else ["1"]
        print(f"Reading the text from column {text[0]!r}.", file=sys.stderr)
    return {
        "text": text,
        "label": default_labels(trained, detector.card["target"], table),
        "image": default_images(trained, table),
        "column": present_columns(detector, table),
    }
