"""What all views have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from pipeline.errors import UserError, reason
from pipeline.fitted import Fitted
from pipeline.items.items import Items
from pipeline.matrices import Ragged, RegionSet, squares
from pipeline.views.cleaning import vocabulary
from pipeline.views.words import CURRENT_RULES, WORD


@dataclass(kw_only=True, eq=False, repr=False)
class View(TransformerMixin, Fitted):
    """`fit` and `transform` take one value for each item.

    `column` says what that is: its `text`, its `images`, a `post` of both, or its `columns` of metadata.
    """

    column: ClassVar[str] = "text"

    language: str = "en"
    word_rules: int = CURRENT_RULES

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        return self

    def transform(self, inputs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def read(self, items: Items) -> Sequence[Any]:
        """The view's inputs."""
        if self.column == "post":
            return list(zip(items.texts, items.images, strict=True))
        return items.texts if self.column == "text" else items.images

    def understood(self, texts: Sequence[str], features: Any) -> np.ndarray:
        """For each text, whether the view made anything of it. `features` are what `transform` gave."""
        has_word = np.array([self.column != "images" and bool(WORD.search(text)) for text in texts], dtype=bool)
        return has_word if isinstance(features, Ragged | RegionSet) else has_word & (squares(features, axis=1) > 0)

    def cut_short(self, inputs: Sequence[Any]) -> np.ndarray:
        """For each of the inputs that were last transformed, whether only its start was read."""
        return np.zeros(len(inputs), dtype=bool)

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return {}


def features_of(view: View, name: str, inputs: Sequence[Any]) -> Any:
    """What the view gives, as the float32 array or CSR matrix that every model expects."""
    given = view.transform(inputs)
    if isinstance(given, Ragged | RegionSet):
        return given
    advice = f"Make {type(view).__name__}.transform return one row of finite numbers for each item."
    try:
        features = (
            sparse.csr_matrix(given, dtype=np.float32) if sparse.issparse(given) else np.asarray(given, "float32")
        )
    except (TypeError, ValueError) as error:
        raise UserError(f"The view {name!r} gave no matrix of numbers ({reason(error)}). {advice}") from None
    features = features[:, None] if features.ndim == 1 else features
    if features.ndim != 2 or features.shape[0] != len(inputs) or not features.shape[1]:
        raise UserError(f"The view {name!r} gave the shape {features.shape} for {len(inputs):,} items. {advice}")
    if not np.isfinite(features.data if sparse.issparse(features) else features).all():
        raise UserError(f"The view {name!r} gave NaN or infinite values. {advice}")
    return features


def require_vocabulary(documents: Sequence[list[str]], limit: int) -> list[str]:
    if words := vocabulary(documents, limit):
        return words
    raise UserError("No word occurs twice in the training texts. Check the text column and the language.")
