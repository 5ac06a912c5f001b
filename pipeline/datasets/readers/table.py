"""A user's own tables and text files.

Each `veriview add` leaves one numbered batch: <batch>/{rows,train,valid,test}/ hold the files as they were
given, and <batch>/images/ the images that they name. A public dataset keeps appended batches under .added/.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder, stored_name
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.readers.cells import open_table, read_file, read_table, unread_columns
from pipeline.datasets.readers.locate import files_below, wrong_layout
from pipeline.datasets.rows import Reading, Row
from pipeline.errors import UserError
from pipeline.store.atomic import read_json

LAYOUT = "  001/rows/<your files>, as `veriview add` leaves them"
PARTS = ("rows", "train", "valid", "test")
# An empty file that marks a batch whose names mean its own images alone.
OWN_IMAGES = "own-images"
# In a batch of scored rows, which has other columns than the first: the settings of the source that differ.
OWN_COLUMNS = "own-columns.json"
# A public dataset's reader passes over a hidden folder.
ADDED = ".added"


def classified(rows: list[Row], source: Source) -> list[Row]:
    """Turns each row's votes into its class, and stops at a label that has none."""
    counts = Counter(vote for row in rows if not row.problem for vote in row.votes)
    counts = Counter({label: count for label, count in counts.items() if not labels.is_ignored(label, source)})
    labels.require_few(counts)
    classes = {label: labels.to_class(label, source) for label in counts}
    for row in rows:
        heeded = [vote for vote in row.votes if vote in classes and not row.problem]
        if unknown := [vote for vote in heeded if not classes[vote]]:
            raise UserError(
                f"{row.origin}: the label {unknown[0][:40]!r} is neither fake ({', '.join(source.fake)}) nor real "
                f"({', '.join(source.real)}). Name it with --fake or --real, or leave it out with --ignore."
            )
        row.labels["label"] = labels.majority([str(classes[vote]) for vote in heeded]) if heeded else None
        if row.votes and not row.labels["label"] and not row.problem:
            row.problem = labels.TIED if heeded else labels.IGNORED
    return rows


def read_known_table(
    path: Path, reading: Reading, layout: str, finder: ImageFinder | None = None, /, **columns: Any
) -> Iterator[Row]:
    """A public dataset's table, whose columns the reader knows."""
    source = reading.source.changed(**columns)
    try:
        table = open_table(path, source)
    except UserError as error:
        raise wrong_layout(str(error).rstrip("."), layout) from None
    reading.unread += unread_columns(table, source)
    return iter(classified([row for row, _ in read_table(table, source, finder)], source))


def batches_folder(folder: Path, source: Source) -> Path:
    return folder if source.reader == "table" else folder / ADDED


def batch_source(batch: Path, source: Source) -> Source:
    return source.changed(**read_json(batch / OWN_COLUMNS)) if (batch / OWN_COLUMNS).exists() else source


def batches(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdecimal()), key=lambda path: int(path.name))


def _write_embedded(row: Row, folder: Path) -> None:
    """An image that stands inside its table becomes a file, as the item table needs."""
    for name, image in row.images.items():
        if isinstance(image, bytes):
            row.images[name] = path = folder / stored_name(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)


def batch_files(batch: Path) -> Iterator[tuple[str, Path]]:
    return ((part, path) for part in PARTS for path in files_below(batch / part))


def read(reading: Reading) -> Iterator[Row]:
    if not (found := batches(reading.folder)):
        raise wrong_layout(f"{reading.folder} holds no batch of rows", LAYOUT)
    return iter(_rows_of(found, reading))


def added_rows(reading: Reading) -> list[Row]:
    """Those that were appended to a public dataset, whose own rows are its first batch."""
    known = reader(reading.source.reader)
    rows = _rows_of(batches(reading.folder / ADDED), reading)
    for row in rows:
        row.batch += 1
        if known.grades:
            row.labels[known.grades] = grade = row.votes[0] if row.votes else None
            if row.labels["label"] and grade not in known.raw_labels:
                raise UserError(
                    f"{row.origin}: every item of this dataset has a grade, its {known.grades}, and {grade!r} is none. "
                    f"Label the row with one of {', '.join(known.raw_labels)}."
                )
    return rows


def _rows_of(found: list[Path], reading: Reading) -> list[Row]:
    rows = list[Row]()
    # By a row's id or text, and the name that it gives: a row that corrects it need not bring the image again.
    earlier_images: dict[tuple[str, str], Path] = {}
    for count, batch in enumerate(found, start=1):
        # Without the mark, a name may mean an image of any earlier batch: that is how workspace format 1 stored them.
        searched = [batch] if (batch / OWN_IMAGES).exists() else reversed(found[:count])
        finder, first = ImageFinder([folder / "images" for folder in searched], contained=True), len(rows)
        source = batch_source(batch, reading.source)
        for part, path in batch_files(batch):
            for row in read_file(path, source, finder):
                row.needs_date = bool(source.date)
                row.batch, row.split = count, row.split if part == "rows" else part
                _write_embedded(row, reading.scratch / "images")
                for name, image in row.images.items():
                    row.images[name] = image or earlier_images.get((row.id or row.text, name))
                rows.append(row)
        earlier_images |= {
            (row.id or row.text, name): path for row in rows[first:] for name, path in row.images.items()
        }
    return classified(rows, reading.source)
