"""FakeNewsNet (Shu et al. 2018), as its crawler writes it."""

import json
from collections.abc import Iterator

from pipeline.datasets.image_names import SUFFIXES
from pipeline.datasets.labels import FAKE, REAL
from pipeline.datasets.readers.locate import wrong_layout
from pipeline.datasets.readers.metadata import fixed_fields
from pipeline.datasets.readers.values import as_values
from pipeline.datasets.rows import Reading, Row, join_text

LAYOUT = """\
  <source>/{fake,real}/<id>/news content.json, with a title and a text
  Images beside that file belong to its article"""
# The crawler's keys, and the folder of the fact-checker.
FIELDS = ("url", "source", "authors", "keywords", "publish_date", "checker")


def read(reading: Reading) -> Iterator[Row]:
    folders = sorted(path for label in (FAKE, REAL) for path in reading.folder.rglob(f"{label}/*/"))
    if not any((folder / "news content.json").is_file() for folder in folders):
        raise wrong_layout("There is no news content.json", LAYOUT)
    wanted = fixed_fields(reading, FIELDS)
    for folder in folders:
        row = Row(folder.relative_to(reading.folder).as_posix(), labels={"label": folder.parent.name})
        row.id = folder.name
        row.images = {path.name: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES}
        try:
            article = json.loads((folder / "news content.json").read_bytes())
            row.text = join_text(str(article.get(key) or "") for key in ("title", "text"))
            article["checker"] = folder.parent.parent.name
            row.columns = {name: as_values([article.get(FIELDS[place])]) for name, place in wanted.items()}
        except FileNotFoundError, ValueError, AttributeError:
            row.problem = "the crawler saved no readable article"
        yield row
