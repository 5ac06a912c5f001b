"""The readers by name, with what is known about each public dataset."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from pipeline.config import Source
from pipeline.datasets.rows import Reading, Row
from pipeline.errors import UserError, choices
from pipeline.items.classes import FAKE, REAL


@dataclass(frozen=True)
class Reader:
    module: str
    domain: str = "Your own data"
    settings: dict[str, Any] = field(default_factory=dict)  # its entry in `sources`
    url: str | None = None
    how_to_get: str = ""
    columns: dict[str, Any] = field(default_factory=dict)  # of its tables, for `predict` too
    numbered: dict[str, str] = field(default_factory=dict)  # where its tables have no header: each column's number
    grades: str | None = None  # a second target, which keeps the labels as they are written

    @property
    def raw_labels(self) -> list[str]:
        return [*self.columns.get(FAKE, []), *self.columns.get(REAL, [])]

    @property
    def read(self) -> Callable[[Reading], Iterator[Row]]:
        return resolve_name(f"pipeline.datasets.readers.{self.module}:read")


READERS = {
    "table": Reader("table"),
    "demo": Reader("demo", "Synthetic"),
    "liar": Reader(
        "liar",
        "Politics",
        url="https://www.cs.ucsb.edu/~william/data/liar_dataset.zip",
        columns={
            "text": ["3"],
            "label": "2",
            "fake": ["pants-fire", "false", "barely-true"],
            "real": ["half-true", "mostly-true", "true"],
        },
        numbered={"subject": "4", "speaker": "5", "job": "6", "state": "7", "party": "8", "context": "14"},
        grades="label6",
    ),
    "fakes": Reader(
        "fakes",
        "War in Syria",
        url="https://zenodo.org/records/2607278/files/FA-KES-Dataset.csv?download=1",
        columns={"text": ["article_title", "article_content"], "label": "labels", "fake": ["0"], "real": ["1"]},
    ),
    "isot": Reader(
        "isot",
        "Politics and world news",
        url="https://onlineacademiccommunity.uvic.ca/isot/wp-content/uploads/sites/7295/2023/03/News-_dataset.zip",
        columns={"text": ["title", "text"]},
    ),
    "weibo": Reader(
        "weibo",
        "Chinese microblogs",
        {"language": "zh", "max_tokens": 160},
        how_to_get="Jin et al. (2017) share it. The repository yaqingwang/EANN-KDD18 on GitHub has its layout.",
    ),
    "gossipcop": Reader(
        "gossipcop",
        "Celebrity news",
        {"max_tokens": 394},
        how_to_get="Ask the authors of a paper that uses the benchmark for its tables and images, or crawl it "
        "with KaiDMML/FakeNewsNet on GitHub and add it with --reader fakenewsnet.",
        columns={"text": ["content"], "label": "label", "image": "image_names", "fake": ["0"], "real": ["1"]},
    ),
    "fakenewsnet": Reader(
        "fakenewsnet",
        "Celebrity and political news",
        {"max_tokens": 394},
        how_to_get="Run the crawler of KaiDMML/FakeNewsNet on GitHub.",
        columns={"text": ["title", "text"]},
    ),
}


def reader(name: str) -> Reader:
    if name not in READERS:
        raise UserError(f"There is no reader {name!r}. {choices(name, READERS)}")
    return READERS[name]


def with_meanings(source: Source) -> Source:
    """A public dataset's source leaves it to the reader which labels mean fake and real. This one spells them out."""
    if source.reader == "table" or source.fake:
        return source
    columns = reader(source.reader).columns
    return source.changed(fake=columns.get(FAKE, [FAKE]), real=columns.get(REAL, [REAL]))
