"""Whether the flags say enough to read the files and, if not, a command that would."""

import shlex
from collections import Counter
from itertools import islice
from pathlib import Path

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.readers.cells import open_table
from pipeline.datasets.split_names import SPLIT_NAMES
from pipeline.datasets.tables.table import Table, cell_text
from pipeline.errors import UserError


def require_columns(files: list[Path], source: Source, name: str, *, no_fake: bool) -> None:
    texts = all(file.suffix.lower() == ".txt" for file in files) and len({file.parent for file in files}) > 1
    one_a_class = len({file.stem for file in files if file.stem.lower() not in SPLIT_NAMES}) > 1
    if (not source.text and (source.label or not texts)) or (source.text and not source.label and not one_a_class):
        raise UserError(_suggestion(files, source, name))
    if not source.label and source.text and not source.fake and not no_fake:
        # Without this, January.csv and February.csv would pass for two classes.
        stems = Counter(str(labels.tidy(file.stem)) for file in files)
        if labels.FAKE not in stems:
            advice = "If each file is one class, name the fake one with --fake, or add --no-fake."
            raise UserError(f"{_suggestion(files, source, name)}\n{advice}")


def _suggestion(files: list[Path], source: Source, name: str) -> str:
    table = Table(files[0], sheet=source.sheet, encoding=source.encoding, language=source.language)
    sample = [[cell_text(cell).strip() for cell in row.cells] for row in islice(table, 2000)]
    if not sample:
        return f"{files[0]} has no rows below its header."
    columns = list(zip(*sample, strict=True))
    # A first row that holds a sentence, or a value of its column, is data.
    headless = any(len(title) > 60 or title in cells for title, cells in zip(table.columns, columns, strict=True))
    names = [str(number + 1) for number in range(len(columns))] if headless else table.columns
    numbers = range(len(columns))
    text = max(numbers, key=lambda number: sum(cell.count(" ") + len(cell) / 50 for cell in columns[number]))
    label = min(
        numbers,
        key=lambda number: (
            number == text,
            "label" not in names[number].lower(),
            abs(len(set(columns[number])) - 2.1),
        ),
    )
    flags = [word for column in source.text or [names[text]] for word in ("--text", column)]
    command = ["veriview", "add", name, *map(str, files[:4]), *flags, "--label", (source.label or [names[label]])[0]]
    lines = [f"  {number + 1}. {names[number][:40]!r}, such as {columns[number][0][:60]!r}" for number in numbers]
    return "\n".join([f"Say which columns to read. {files[0].name} has:", *lines[:60], f"Try: {shlex.join(command)}"])


def reading_notes(files: list[Path], source: Source) -> list[str]:
    """What the user should know of how the files are read."""
    return [note for file in files if source.text for note in open_table(file, source).notes]
