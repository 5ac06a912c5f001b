"""What a client sends, and the rows that a reader would make of the same values."""

import base64
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pipeline.datasets.readers.values import INLINE_IMAGE, as_text, as_values
from pipeline.datasets.rows import Row, join_text
from pipeline.errors import UserError, choices
from pipeline.serving import limits

Value = str | int | float | bool | None


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    text: str | list[str] | None = Field(description="A list, such as a title and a body, is joined as columns are.")
    images: list[str] = Field([], description="Each file's contents in base64. Paths and URLs are not read.")
    columns: dict[str, Value | list[Value]] = Field({}, description="The metadata that the detector was trained with.")

    @property
    def parts(self) -> list[str]:
        return self.text if isinstance(self.text, list) else [self.text or ""]

    def row(self, known_columns: Sequence[str]) -> Row:
        for name in self.columns:
            if name not in known_columns:
                advice = choices(name[:80], known_columns) if known_columns else "It reads none."
                raise UserError(f"This detector has no column {name[:80]!r}. {advice}")
        row = Row("", join_text(as_text([part]) for part in self.parts))
        row.columns = {name: as_values([value]) for name, value in self.columns.items()}
        for number, image in enumerate(self.images, start=1):
            try:
                row.images[str(number)] = _decoded(image)
            except ValueError:
                row.problem = f"image {number} is not base64: send the file's contents, as paths and URLs are not read"
        return row


def _decoded(image: str) -> bytes:
    start = prefix.end() if (prefix := INLINE_IMAGE.match(image)) else 0
    # The `base64` command wraps its lines.
    return base64.b64decode(image[start:].encode("ascii").translate(None, b"\r\n"), validate=True)


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    items: list[Item] = Field(max_length=limits.ITEMS)
    explain: bool = Field(False, description="Adds each view's share and the weightiest words.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if sum(len(item.images) for item in self.items) > limits.IMAGES:
            raise ValueError(f"a request holds at most {limits.IMAGES} images")
        characters = sum(len(part) for item in self.items for part in item.parts)
        if self.explain and (len(self.items) > limits.EXPLAINED_ITEMS or characters > limits.EXPLAINED_CHARACTERS):
            raise ValueError(
                f"with explain, a request holds at most {limits.EXPLAINED_ITEMS} items "
                f"and {limits.EXPLAINED_CHARACTERS:,} characters"
            )
        return self


class Health(BaseModel):
    name: str
    classes: list[str]
    format: int


class Refusal(BaseModel):
    detail: str
