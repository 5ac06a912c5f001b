"""The report as plain data, which both the page and the LaTeX tables are made from. No string in it is markup."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter

from pipeline.store.atomic import write_text


@dataclass
class Paragraph:
    text: str
    _: KW_ONLY
    opening: str = ""  # in bold, before the text
    style: Literal["plain", "lead", "note"] = "plain"
    kind: Literal["paragraph"] = "paragraph"

    def __bool__(self) -> bool:
        return bool(self.text or self.opening)


@dataclass
class Bullets:
    lines: list[str]
    _: KW_ONLY
    opening: str = ""
    style: Literal["plain", "box", "alarm"] = "plain"
    kind: Literal["bullets"] = "bullets"

    def __bool__(self) -> bool:
        return bool(self.lines)


@dataclass
class Table:
    name: str  # ends its LaTeX file's name, so it holds nothing from the data
    title: str
    header: list[str]
    rows: list[list[str]]
    _: KW_ONLY
    note: str = ""
    word_columns: int = 1  # those on the left. The rest hold numbers
    long_column: int | None = None  # one whose cells take several lines
    folded_after: int | None = None  # the page shows this many rows, and the rest on request
    kind: Literal["table"] = "table"

    def __bool__(self) -> bool:
        return bool(self.rows)


@dataclass
class Picture:
    source: str  # a data URL, so that the page is one file
    width: int  # in the page's pixels
    caption: str


@dataclass
class Gallery:
    """Pictures side by side, as far as they fit."""

    pictures: list[Picture]
    kind: Literal["gallery"] = "gallery"

    def __bool__(self) -> bool:
        return bool(self.pictures)


Block = Paragraph | Bullets | Table | Gallery


@dataclass
class Section:
    """Whatever is empty is left out, so that a study that was not run gets no heading."""

    title: str
    blocks: list[Block]

    def __post_init__(self) -> None:
        self.blocks = list(filter(None, self.blocks))


@dataclass
class Part:
    title: str
    subject: list[str]  # the dataset and target that it is about, as far as it has them
    sections: list[Section]
    synthetic: bool = False

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.blocks]

    def tables(self) -> Iterator[Table]:
        return (block for section in self.sections for block in section.blocks if isinstance(block, Table))


@dataclass
class Chapter:
    """What the report says about one dataset."""

    detectors: list[Part]
    studies: list[Part]
    provenance: Part
    # Test scores by target's title, method and metric, for the table of all the datasets.
    scores: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_text(path, TypeAdapter(Chapter).dump_json(self).decode())

    @classmethod
    def load(cls, path: Path) -> Self:
        return TypeAdapter(cls).validate_json(path.read_bytes())
