"""LIAR (Wang 2017). The speaker's five counts include the item's own label, and cannot be read."""

import re
from collections.abc import Iterator

from pipeline.datasets.labels import FAKE, REAL, tidy
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.readers.locate import locate, wrong_layout
from pipeline.datasets.readers.metadata import fixed_fields
from pipeline.datasets.readers.values import as_values
from pipeline.datasets.rows import Reading, Row, join_text
from pipeline.datasets.tables import delimited
from pipeline.datasets.tables.footers import FOOTER, is_footer
from pipeline.errors import UserError

LAYOUT = "  train.tsv, valid.tsv and test.tsv, with no header: id, label, statement, ..., separated by tabs"
CLASSES = {label: name for name in (FAKE, REAL) for label in READERS["liar"].columns[name]}
COLUMNS = READERS["liar"].numbered
# The counts' numbers, and the names under which they are passed around.
COUNTS = re.compile(r"9|1[0-3]|.*(count|true|false|pants|credit|history).*", re.IGNORECASE)


def read(reading: Reading) -> Iterator[Row]:
    if count := next(filter(COUNTS.fullmatch, (*reading.source.column, *reading.source.slice)), None):
        raise UserError(
            f"{count!r} cannot be read. LIAR's five counts of a speaker's rulings, columns 9 to 13, include the ruling "
            f"on the statement itself, so they give its label away. Choose from: {', '.join(COLUMNS)}."
        )
    numbers = [int(number) for number in COLUMNS.values()]
    wanted = {name: numbers[place] for name, place in fixed_fields(reading, list(COLUMNS)).items()}
    for split in ("train", "valid", "test"):
        path = locate(reading.folder, LAYOUT, f"{split}.tsv")
        text = delimited.read_text(path, reading.source.encoding)
        last_line = len(list(delimited.lines(text.rstrip())))
        for line, cells in delimited.records(text, "\t", quoted=delimited.is_saved_with_quoting(text, "\t")):
            if not "".join(cells).strip():
                continue
            origin = f"{path.name}:{line}"
            if len(cells) < 3 or (label := tidy(cells[1])) not in CLASSES:
                if line == last_line and is_footer(cells, max(numbers)):
                    yield Row(origin, problem=FOOTER)
                    continue
                raise wrong_layout(f"{origin} is not a row of LIAR", LAYOUT)
            labels: dict[str, str | None] = {"label": CLASSES[str(label)], "label6": label}
            columns = {name: as_values(cells[number - 1 : number]) for name, number in wanted.items()}
            yield Row(origin, join_text([cells[2]]), labels, id=cells[0], split=split, columns=columns)
