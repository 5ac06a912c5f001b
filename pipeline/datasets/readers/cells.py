"""From a table's cells, or a text file, to rows."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.rows import Row, join_text
from pipeline.datasets.tables.delimited import read_text
from pipeline.datasets.tables.table import Table, cell_text
from pipeline.errors import UserError

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test", "": ""}
SPLIT_NAMES |= dict.fromkeys(("valid", "validation", "validate", "val", "dev"), "valid")
ROLES = ("id", "split", "group", "date")


def open_table(path: Path, source: Source) -> Table:
    wanted = [*source.text, *source.label, *source.image, *filter(None, (getattr(source, role) for role in ROLES))]
    return Table(path, wanted, sheet=source.sheet, encoding=source.encoding, language=source.language)


def _name(cell: str) -> str:
    """A column of whole numbers is often saved as 12.0 once one of its cells is blank."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell)


def _votes(cells: Iterable[str]) -> list[str]:
    return [label for cell in cells if (label := labels.tidy(cell))]


def read_table(table: Table, source: Source, finder: ImageFinder | None) -> Iterator[tuple[Row, list[Any]]]:
    """Each row with its cells. Its votes are tidy labels, and not yet a class."""
    texts, votes, images = ([*map(table.position, names)] for names in (source.text, source.label, source.image))
    positions = {role: table.position(name) for role in ROLES if (name := getattr(source, role))}
    for row in table:
        origin = f"{table.path.name}:{row.line}"
        cell = {role: cell_text(row.cells[position]).strip() for role, position in positions.items()}
        split = SPLIT_NAMES.get(cell.get("split", "").casefold())
        if split is None and not row.problem:
            raise UserError(f"{origin}: the split is {cell['split']!r}. Write train, valid or test.")
        yield (
            Row(
                origin,
                join_text(cell_text(row.cells[position]) for position in texts),
                votes=_votes(cell_text(row.cells[position]) for position in votes),
                images={
                    name: path
                    for position in images
                    if finder and not row.problem
                    for name, path in finder.find(cell_text(row.cells[position])).items()
                },
                split=split or "",
                problem=row.problem,
                id=_name(cell.get("id", "")),
                group=_name(cell.get("group", "")),
                date=cell.get("date", ""),
            ),
            row.cells,
        )


def read_file(path: Path, source: Source, finder: ImageFinder | None) -> Iterator[Row]:
    """With no text column, the file is one text and its folder the label. With no label column, its name is."""
    if not source.text:
        text = join_text([read_text(path, source.encoding, source.language)])
        yield Row(f"{path.parent.name}/{path.name}", text, votes=_votes([path.parent.name]))
        return
    for row, _ in read_table(open_table(path, source), source, finder):
        if not source.label:
            row.votes = _votes([path.stem])
        yield row
