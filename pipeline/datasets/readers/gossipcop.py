"""GossipCop as the multimodal benchmark is passed around, where 0 means fake."""

from collections.abc import Iterator

from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.readers.locate import locate
from pipeline.datasets.readers.table import read_known_table
from pipeline.datasets.rows import Reading, Row
from pipeline.datasets.tables.table import Table

LAYOUT = """\
  gossip_train*.xlsx and gossip_test*.xlsx (or .csv), with the columns content, label and image or image_names
  Images/gossip_train/ and Images/gossip_test/, if you have the images"""


def read(reading: Reading) -> Iterator[Row]:
    for split in ("train", "test"):
        name = f"gossip_{split}"
        path = locate(reading.folder, LAYOUT, f"{name}*.xlsx", f"{name}*.csv")
        folders = [folder for folder in sorted(reading.folder.rglob(name)) if folder.is_dir()]
        finder = ImageFinder(folders or [reading.folder], contained=True)
        table = Table(path, ["content", "label"], encoding=reading.source.encoding, required=False)
        image = "image_names" if table.has("image_names") else "image"
        columns = READERS["gossipcop"].columns | {"image": image}
        for row in read_known_table(path, reading, LAYOUT, finder, **columns):
            row.split = split
            yield row
