"""What all views have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn.base import TransformerMixin

from pipeline.errors import UserError
from pipeline.fitted import Fitted
from pipeline.views.cleaning import vocabulary


@dataclass(kw_only=True, eq=False, repr=False)
class View(TransformerMixin, Fitted):
    """`fit` and `transform` take one value for each item. `column` is `text`, `images`, or `post` for both."""

    column: ClassVar[str] = "text"

    language: str = "en"

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        return self

    def transform(self, inputs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def read(self, texts: Sequence[str], images: Sequence[Sequence[Any]]) -> Sequence[Any]:
        """The view's inputs."""
        if self.column == "post":
            return list(zip(texts, images, strict=True))
        return texts if self.column == "text" else images

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return {}


def require_vocabulary(documents: Sequence[list[str]], limit: int) -> list[str]:
    if words := vocabulary(documents, limit):
        return words
    raise UserError("No word occurs twice in the training texts. Check the text column and the language.")
