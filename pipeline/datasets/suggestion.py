"""Whether the flags say enough to read the files and, if not, a command that would."""

import os
import shlex
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels, limits
from pipeline.datasets.files import archive_or_self
from pipeline.datasets.readers.cells import label_by_name
from pipeline.datasets.readers.values import LABEL_WORDS, as_text
from pipeline.datasets.tables.fields import cell_text, flattened, leaves
from pipeline.datasets.tables.formats import suffix_of
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError

SAMPLE_ROWS = 2000
FEW_FILES = 8
# Values by the name that reads them.
Columns = dict[str, list[Any]]


def require_columns(files: list[Path], source: Source, name: str, *, no_fake: bool) -> None:
    are_texts = all(suffix_of(file) == ".txt" for file in files) and len({file.parent for file in files}) > 1
    if are_texts and not source.text and not source.label:
        return
    options: dict[str, Any] = source.model_dump(include={"sheet", "encoding", "language"})
    table = Table(files[0], [*source.text, *source.label], required=False, **options)
    if source.text and source.label:
        if 1 < len(files) <= FEW_FILES:
            others = (Table(file, [*source.text, *source.label], required=False, **options) for file in files[1:])
            _require_labels_beside_texts([table, *others], source)
        if not source.fake and not no_fake:
            _ask_by_name(table, source.label[0])
        return
    by_name = {label_by_name(file, source, table.is_one_item) for file in files}
    if not source.text or len(by_name) < 2:
        raise UserError(_suggestion(table, files, source, name, by_name))
    # Without this, January.csv and February.csv would pass for two classes.
    if not source.fake and not no_fake and labels.FAKE not in by_name:
        advice = "If each file or folder is one class, name the fake one with --fake, or add --no-fake."
        raise UserError(f"{_suggestion(table, files, source, name, by_name)}\n{advice}")


def _require_labels_beside_texts(tables: list[Table], source: Source) -> None:
    names = {(table.has(source.text[0]), table.has(source.label[0])): table.path.name for table in tables}
    if (True, False) in names and (False, True) in names:
        raise UserError(
            f"{names[True, False]} has the texts and {names[False, True]} the labels. Labels in a second file are not "
            "read. Join the two into one table by their ids, as pandas.merge does, or give only the labelled files."
        )


def _ask_by_name(table: Table, column: str) -> None:
    """Two numbered classes are always asked about, and here their names can be shown."""
    names = table.label_names.get(table.columns[table.position(column)], [])
    if len(names) == 2:
        raise UserError(
            f"{table.path.name} names its labels 0 {names[0]!r} and 1 {names[1]!r}. Say which means fake, by name or "
            f"number, as in --fake {shlex.quote(_likeliest_fake(names))}. If no class is fake, add --no-fake."
        )


def _likeliest_fake(names: list[str]) -> str:
    return max(names, key=lambda name: (labels.tidy(name) == labels.FAKE, not labels.NEGATED.match(name.lower())))


def _suggestion(table: Table, files: list[Path], source: Source, name: str, by_name: set[str | None]) -> str:
    columns = _columns(table)
    if not columns:
        return f"{files[0]} has no rows below its header."
    text = source.text or [max(columns, key=lambda column: _wordiness(columns[column]))]
    flags = [word for column in text for word in ("--text", column)]
    others = {column: values for column, values in columns.items() if column not in text}
    label = source.label
    if not label and others and not (labels.FAKE in by_name and len(by_name) > 1):
        label = [_label_column(others)]
    flags += [word for column in label for word in ("--label", column)]
    for flag, value in source.model_dump(exclude_defaults=True, exclude={"text", "label", "reader"}).items():
        flags += [word for setting in flattened([value]) for word in (f"--{flag}", str(setting))]
    command = ["veriview", "add", name, *map(str, _as_given(files)), *flags]
    lines = [
        f"  {number}. {column[:80]!r}, such as {cell_text(values[0])[:60]!r}"
        for number, (column, values) in enumerate(columns.items(), start=1)
    ]
    return "\n".join([f"Say which columns to read. {files[0].name} has:", *lines[:60], f"Try: {shlex.join(command)}"])


def _columns(table: Table) -> Columns:
    """Every column and nested field that holds something."""
    sample = [row.cells for row in islice(table, SAMPLE_ROWS)]
    cells = [[row[position] for row in sample] for position in range(len(table.columns))]
    # A first row that holds a sentence, or a value of its column, is data.
    is_headless = table.has_header_row and any(
        len(title) > 60 or title in (cell_text(cell).strip() for cell in column)
        for title, column in zip(table.columns, cells, strict=True)
    )
    names = [str(number + 1) for number in range(len(cells))] if is_headless else table.columns
    return {
        leaf: values for name, column in zip(names, cells, strict=True) for leaf, values in leaves(name, column).items()
    }


def _wordiness(values: list[Any]) -> float:
    texts = {as_text([value]) for value in values if not isinstance(value, bytes)}
    return sum(text.count(" ") + len(text) / (50 if text.isascii() else 3) for text in texts)


def _label_column(columns: Columns) -> str:
    def unlikeliness(column: str) -> tuple[bool, bool, bool, bool, float]:
        counts = Counter(labels.tidy(cell_text(value)[:80]) for value in flattened(columns[column]))
        return (
            not 1 < len(counts) <= limits.CLASSES,
            labels.FAKE not in counts,
            "label" not in column.lower(),
            not LABEL_WORDS.search(column),
            abs(len(counts) - 2.1),
        )

    column = min(columns, key=unlikeliness)
    holds_several = any(isinstance(value, list) and len(value) > 1 for value in columns[column])
    return f"{column}.0" if holds_several else column


def _as_given(files: list[Path]) -> list[Path]:
    """Paths that give these files again. Those from an archive are gone once `add` has stopped."""
    paths = list(dict.fromkeys(map(archive_or_self, files)))
    return paths if len(paths) <= FEW_FILES else [Path(os.path.commonpath([os.path.relpath(path) for path in paths]))]
