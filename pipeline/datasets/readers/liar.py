"""LIAR (Wang 2017). Only the statement is read: the speaker's counts include the item's own label."""

from collections.abc import Iterator

from pipeline.datasets.labels import FAKE, REAL, tidy
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.readers.locate import locate, wrong_layout
from pipeline.datasets.rows import Reading, Row, join_text
from pipeline.datasets.tables import delimited

LAYOUT = "  train.tsv, valid.tsv and test.tsv, with no header: id, label, statement, ..., separated by tabs"
CLASSES = {label: name for name in (FAKE, REAL) for label in READERS["liar"].columns[name]}


def read(reading: Reading) -> Iterator[Row]:
    for split in ("train", "valid", "test"):
        path = locate(reading.folder, LAYOUT, f"{split}.tsv")
        text = delimited.read_text(path, reading.source.encoding)
        for line, cells in delimited.records(text, "\t", quoted=delimited.is_saved_with_quoting(text, "\t")):
            if not "".join(cells).strip():
                continue
            origin = f"{path.name}:{line}"
            if len(cells) < 3 or (label := tidy(cells[1])) not in CLASSES:
                raise wrong_layout(f"{origin} is not a row of LIAR", LAYOUT)
            labels: dict[str, str | None] = {"label": CLASSES[str(label)], "label6": label}
            yield Row(origin, join_text([cells[2]]), labels, id=cells[0], split=split)
