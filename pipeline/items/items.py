"""What views and detectors read: some items' texts, images and columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.items.images import Decoded, ImageSource

# One item's images: their files, or their contents.
Images = Sequence[str | ImageSource]


def image_bytes(image: str | ImageSource) -> bytes:
    source = image.source if isinstance(image, Decoded) else image
    return source if isinstance(source, bytes) else Path(source).read_bytes()


@dataclass(frozen=True)
class Items:
    """Each field has one entry for each item. A column's cell is a list of values, which is empty if it is blank."""

    texts: Sequence[str]
    images: Sequence[Images]
    columns: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        return cls(texts, [()] * len(texts))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def has_image(self) -> np.ndarray:
        return np.array([len(images) > 0 for images in self.images], dtype=bool)

    def take(self, rows: Iterable[int]) -> Items:
        rows = list(rows)
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Items([self.texts[row] for row in rows], [self.images[row] for row in rows], columns)
