"""Whether the flags say enough to read the files and, if not, a command that would."""

import re
import shlex
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels, limits
from pipeline.datasets.readers.cells import label_by_name, needed_columns
from pipeline.datasets.readers.values import LABEL_WORDS, as_text
from pipeline.datasets.tables.contents import garbled
from pipeline.datasets.tables.fields import cell_text, column_key, flattened, leaves
from pipeline.datasets.tables.formats import suffix_of
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError

SAMPLE_ROWS, SAMPLE_CHARACTERS = 2000, 2000
FEW_FILES = 8
FAKE_IN_NAME = re.compile(r"(?<!no[tn])(?<!no[tn][ _-])fake")
# Values by the name that reads them.
Columns = dict[str, list[Any]]


def require_columns(files: list[Path], source: Source, command: list[str], *, no_fake: bool) -> None:
    """`command` is the user's, less the flags that `source` holds."""
    are_texts = all(suffix_of(file) == ".txt" for file in files) and len({file.parent for file in files}) > 1
    if are_texts and not source.text and not source.label:
        return
    options: dict[str, Any] = source.model_dump(include={"sheet", "encoding", "language"})
    table = Table(files[0], [*source.text, *source.label], required=False, **options)
    if table.is_garbled:
        raise garbled(files[0], source.language)
    if source.text and source.label:
        if 1 < len(files) <= FEW_FILES:
            others = (Table(file, [*source.text, *source.label], required=False, **options) for file in files[1:])
            _require_labels_beside_texts([table, *others], source)
        if not source.fake and not no_fake:
            _ask_by_name(table, source.label[0])
        return
    by_name = {label for file in files if (label := label_by_name(file, source, table.is_one_item))}
    if not source.text or len(by_name) < 2:
        raise UserError(_suggestion(table, source, command, by_name))
    # Without this, January.csv and February.csv would pass for two classes.
    if not source.fake and not no_fake and labels.FAKE not in by_name:
        advice = "If each file or folder is one class, name the fake one with --fake, or add --no-fake."
        raise UserError(f"{_suggestion(table, source, command, by_name)}\n{advice}")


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


def _suggestion(table: Table, source: Source, command: list[str], by_name: set[str]) -> str:
    columns = _columns(table)
    if not columns:
        return f"{table.path} has no rows below its header."
    text = source.text or [max(columns, key=lambda column: _wordiness(columns[column]))]
    source = _with_labels(source.changed(text=text), columns, by_name)
    settings = source.model_dump(exclude_defaults=True, exclude={"reader"})
    flags = [word for flag, value in settings.items() for one in flattened([value]) for word in (f"--{flag}", str(one))]
    lines = [
        f"  {number}. {column[:80]!r}, such as {cell_text(values[0])[:60]!r}"
        for number, (column, values) in enumerate(columns.items(), start=1)
    ]
    if source.label or _are_named_classes(source, by_name):
        advice = f"Try: {shlex.join([*command, *flags])}"
    else:
        advice = f"No column looks like labels. If one is, name it: {shlex.join([*command, *flags])} --label COL"
    return "\n".join([f"Say which columns to read. {table.path.name} has:", *lines[:60], advice])


def _are_named_classes(source: Source, by_name: set[str]) -> bool:
    return len(by_name) > 1 and bool(by_name & {labels.FAKE, *map(labels.tidy, source.fake)})


def _with_labels(source: Source, columns: Columns, by_name: set[str]) -> Source:
    """The files' names are the labels if they speak of fakes. Otherwise the likeliest column is, if any could be."""
    if source.label or _are_named_classes(source, by_name):
        return source
    fakes = [name for name in by_name if FAKE_IN_NAME.search(name)]
    if len(by_name) == 2 and len(fakes) == 1 and not source.fake and not any(map(LABEL_WORDS.search, columns)):
        return source.changed(fake=fakes, real=list(by_name - set(fakes)))
    taken = set(map(column_key, [*needed_columns(source), *source.column, *source.slice]))
    others = {column: values for column, values in columns.items() if column_key(column) not in taken}
    return source.changed(label=_label_column(others))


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
    """About the number of words in the different values. Lists of numbers have none."""
    texts = {as_text([value])[:SAMPLE_CHARACTERS] for value in values if not isinstance(value, bytes)}
    worded = (text for text in texts if any(map(str.isalpha, text)))
    return sum(text.count(" ") + len(text) / (50 if text.isascii() else 3) for text in worded)


def _label_column(columns: Columns) -> list[str]:
    """The likeliest one, or none. Labels repeat, unless the file is very short: then its names must tell."""
    counts = {
        column: Counter(labels.tidy(cell_text(value)[:80]) for value in flattened(values))
        for column, values in columns.items()
    }

    def could_be(column: str) -> bool:
        repeats = 1 < len(counts[column]) <= min(limits.CLASSES, counts[column].total() / 2)
        return repeats or labels.FAKE in counts[column] or bool(LABEL_WORDS.search(column))

    def unlikeliness(column: str) -> tuple[bool, bool, bool, bool, float]:
        return (
            not 1 < len(counts[column]) <= limits.CLASSES,
            labels.FAKE not in counts[column],
            "label" not in column.lower(),
            not LABEL_WORDS.search(column),
            abs(len(counts[column]) - 2.1),
        )

    if not (column := min(filter(could_be, columns), key=unlikeliness, default=None)):
        return []
    holds_several = any(isinstance(value, list) and len(value) > 1 for value in columns[column])
    return [f"{column}.0" if holds_several else column]
