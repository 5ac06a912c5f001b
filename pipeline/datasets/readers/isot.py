"""ISOT (Ahmed et al. 2017). `subject` gives the label away, as the audit says of it when it is named."""

from collections.abc import Iterator

from pipeline.datasets.labels import FAKE, REAL
from pipeline.datasets.readers.locate import locate
from pipeline.datasets.readers.table import read_known_table
from pipeline.datasets.rows import Reading, Row
from pipeline.datasets.tables.table import Table
from pipeline.items.datelines import without_dateline

LAYOUT = "  Fake.csv and True.csv, each with the columns title and text"


def read(reading: Reading) -> Iterator[Row]:
    for name, label in (("Fake.csv", FAKE), ("True.csv", REAL)):
        path = locate(reading.folder, LAYOUT, name)
        columns = (
            ["title", "text"]
            if Table(path, ["title"], encoding=reading.source.encoding, required=False).has("text")
            else ["title"]
        )
        for row in read_known_table(path, reading, LAYOUT, text=columns):
            row.labels = {"label": label}
            if not reading.keep_dateline:
                row.text = without_dateline(row.text)
            yield row
