"""FA-KES (Abu Salem et al. 2019), where 1 means credible."""

from collections.abc import Iterator

from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.readers.locate import locate
from pipeline.datasets.readers.table import read_known_table
from pipeline.datasets.rows import Reading, Row

LAYOUT = "  FA-KES-Dataset.csv, with the columns unit_id, article_title, article_content and labels"


def read(reading: Reading) -> Iterator[Row]:
    path = locate(reading.folder, LAYOUT, "FA-KES*.csv", "*.csv")
    return read_known_table(path, reading, LAYOUT, id="unit_id", **READERS["fakes"].columns)
