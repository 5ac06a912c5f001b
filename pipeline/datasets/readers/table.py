"""A user's own tables and text files.

Each `veriview add` leaves one numbered batch: <batch>/{rows,train,valid,test}/ hold the files as they were
given, and <batch>/images/ the images that they name.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.locate import files_below, wrong_layout
from pipeline.datasets.rows import Reading, Row, join_text
from pipeline.datasets.tables.delimited import read_text
from pipeline.datasets.tables.table import Table, cell_text
from pipeline.errors import UserError

LAYOUT = "  001/rows/<your files>, as `veriview add` leaves them"
PARTS = ("rows", "train", "valid", "test")
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test", "": ""}
SPLIT_NAMES |= dict.fromkeys(("valid", "validation", "validate", "val", "dev"), "valid")
ROLES = ("label", "image", "id", "split", "group", "date")


def open_table(path: Path, source: Source) -> Table:
    wanted = [*source.text, *filter(None, (getattr(source, role) for role in ROLES))]
    return Table(path, wanted, sheet=source.sheet, encoding=source.encoding, language=source.language)


def _name(cell: str) -> str:
    """A column of whole numbers is often saved as 12.0 once one of its cells is blank."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell)


def read_table(table: Table, source: Source, finder: ImageFinder | None) -> Iterator[tuple[Row, list[Any]]]:
    """Each row with its cells. Its label is tidy, but not yet a class."""
    texts = [table.position(name) for name in source.text]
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
                {"label": labels.tidy(cell.get("label", ""))},
                finder.find(cell["image"]) if finder and "image" in cell and not row.problem else {},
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
        yield Row(f"{path.parent.name}/{path.name}", text, {"label": labels.tidy(path.parent.name)})
        return
    for row, _ in read_table(open_table(path, source), source, finder):
        if not source.label:
            row.labels["label"] = labels.tidy(path.stem)
        yield row


def classified(rows: list[Row], source: Source) -> list[Row]:
    """Turns each label into its class, and stops at one that has none."""
    counts = Counter(label for row in rows if (label := row.labels["label"]) and not row.problem)
    labels.require_few(counts)
    classes = {label: labels.to_class(label, source) for label in counts}
    for row in rows:
        if (label := row.labels["label"]) and not row.problem:
            if not classes[label]:
                raise UserError(
                    f"{row.origin}: the label {label[:40]!r} is neither fake ({', '.join(source.fake)}) nor real "
                    f"({', '.join(source.real)}). Correct it, blank it, or name it with --fake or --real."
                )
            row.labels["label"] = classes[label]
    return rows


def read_known_table(
    path: Path, source: Source, layout: str, finder: ImageFinder | None = None, /, **columns: Any
) -> Iterator[Row]:
    """A public dataset's table, whose columns the reader knows."""
    source = source.model_copy(update=columns)
    try:
        table = open_table(path, source)
    except UserError as error:
        raise wrong_layout(str(error).rstrip("."), layout) from None
    return iter(classified([row for row, _ in read_table(table, source, finder)], source))


def batches(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))


def read(reading: Reading) -> Iterator[Row]:
    rows, found = [], batches(reading.folder)
    if not found:
        raise wrong_layout(f"{reading.folder} holds no batch of rows", LAYOUT)
    for count, batch in enumerate(found, start=1):
        # A corrected row may name an image that came with an earlier batch.
        finder = ImageFinder([earlier / "images" for earlier in reversed(found[:count])], contained=True)
        for part in PARTS:
            for path in files_below(batch / part):
                for row in read_file(path, reading.source, finder):
                    row.batch, row.split = count, row.split if part == "rows" else part
                    rows.append(row)
    return iter(classified(rows, reading.source))
