"""Weibo (Jin et al. 2017). Much of its metadata leaks the label, as the audit says of a field that is named."""

from collections.abc import Iterator

from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.labels import FAKE, REAL
from pipeline.datasets.readers.locate import locate, wrong_layout
from pipeline.datasets.readers.metadata import fixed_fields
from pipeline.datasets.readers.values import as_values
from pipeline.datasets.rows import Reading, Row, join_text
from pipeline.datasets.tables import delimited

LAYOUT = """\
  tweets/{train,test}_{rumor,nonrumor}.txt, three lines a post: its fields, its image URLs, its text
  rumor_images/ and nonrumor_images/, if you have the images"""
# A post's fields after its id.
FIELDS = (
    *("user", "url", "user_url", "time", "original", "reposts", "comments", "likes"),
    *("user_id", "verified", "followers", "following", "posts", "platform"),
)


def read(reading: Reading) -> Iterator[Row]:
    finder = ImageFinder([reading.folder], contained=True)
    wanted = fixed_fields(reading, FIELDS)
    for split in ("train", "test"):
        for kind, label in (("rumor", FAKE), ("nonrumor", REAL)):
            path = locate(reading.folder, LAYOUT, f"{split}_{kind}.txt")
            text = delimited.read_text(path, reading.source.encoding, "zh")
            lines = [*text.rstrip().split("\n"), "", ""]
            for start in range(0, len(lines) - 2, 3):
                fields, urls, post = lines[start : start + 3]
                origin, (post_id, *cells) = f"{path.name}:{start + 1}", fields.split("|")
                if "|" not in fields or not urls.strip().endswith("null"):
                    raise wrong_layout(f"{origin} does not start a post", LAYOUT)
                names = [url.rpartition("/")[2] for url in urls.strip().split("|")[:-1]]
                # The post's own class folder settles an image that both hold.
                images = {name: finder.one(f"{kind}_images/{name}") or finder.one(name) for name in names}
                columns = {name: as_values(cells[place : place + 1]) for name, place in wanted.items()}
                yield Row(origin, join_text([post]), {"label": label}, images, post_id, split, columns=columns)
