"""The views that a frozen backbone computes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveInt

from pipeline.errors import UserError
from pipeline.matrices import Ragged, RegionSet
from pipeline.store.fingerprint import file_digest
from pipeline.views.backbone import Backbone, Runner, local_path, revision_of
from pipeline.views.cleaning import clean, vocabulary
from pipeline.views.image_backbone import SIDE, ImageBackbone
from pipeline.views.pair_backbone import PairBackbone
from pipeline.views.runners import DirectRunner
from pipeline.views.text_backbone import TextBackbone
from pipeline.views.view import View


@dataclass(kw_only=True, eq=False, repr=False)
class Pretrained(View):
    """Fitting pins the revision. `model` may give one model for each language, with `other` for the rest."""

    model: str | dict[str, str] = field()

    def __post_init__(self) -> None:
        self.runner: Runner = DirectRunner()
        self.packed: str | None = None
        self.last_cut = 0

    @property
    def model_name(self) -> str:
        name = self.model if isinstance(self.model, str) else self.model.get(self.language) or self.model.get("other")
        if not name:
            raise UserError(f"The models {self.model} have none for {self.language!r}. Add one, or one for `other`.")
        # In full, so that a detector finds it from any folder.
        return str(path.resolve()) if (path := local_path(name)) else name

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        self.model_, self.revision_ = self.model_name, revision_of(self.model_name)
        return self

    @property
    def backbone(self) -> Backbone:
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        return {"model": self.model_, "revision": self.revision_, "items_cut": self.last_cut}


@dataclass(kw_only=True, eq=False, repr=False)
class Tokens(Pretrained):
    """Every token's last hidden state, in float16."""

    max_tokens: PositiveInt = 256

    @property
    def backbone(self) -> TextBackbone:
        pooling = getattr(self, "pooling", None)
        return TextBackbone(self.model_, self.revision_, self.packed, max_tokens=self.max_tokens, pooling=pooling)

    def transform(self, inputs: Sequence[str]) -> Any:
        rows, cut = self.runner(self.backbone, inputs)
        self.last_cut = int(cut.sum())
        return rows


@dataclass(kw_only=True, eq=False, repr=False)
class LanguageModel(Tokens):
    """One vector for each text."""

    pooling: Literal["mean", "cls", "max", "lasttoken"] = "mean"
    cleaned: bool = False

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        self.words_ = vocabulary(clean(inputs, self.language)) if self.cleaned else []
        return super().fit(inputs)

    def transform(self, inputs: Sequence[str]) -> np.ndarray:
        if self.cleaned:
            known = set(self.words_)
            inputs = [" ".join(filter(known.__contains__, words)) for words in clean(inputs, self.language)]
        return np.array(super().transform(inputs).values)


@dataclass(kw_only=True, eq=False, repr=False)
class Regions(Pretrained):
    """The regions of each item's first `max_images` images."""

    column: ClassVar[str] = "images"

    max_images: PositiveInt = 4

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        backbone = ImageBackbone.named(self.model_name)
        self.model_, self.revision_ = backbone.model, backbone.revision
        first = next((Path(path) for paths in inputs for path in paths), None)
        if first is None:
            raise UserError("No training item has an image. Take the image view out of text_views.")
        self.channels_ = self.runner(self.backbone, [first])[0].values.shape[1]
        return self

    @property
    def backbone(self) -> Backbone:
        return ImageBackbone(self.model_, self.revision_, self.packed)

    def transform(self, inputs: Sequence[Sequence[str]]) -> Any:
        self.last_cut = sum(len(paths) > self.max_images for paths in inputs)
        used = [[Path(path) for path in paths[: self.max_images]] for paths in inputs]
        digests = {path: file_digest(path) for paths in used for path in paths}
        distinct = {digest: path for path, digest in digests.items()}
        positions = {digest: position for position, digest in enumerate(distinct)}
        images = Ragged.of([np.array([positions[digests[path]] for path in paths], np.int64) for paths in used])
        if not distinct:
            return RegionSet(Ragged.of([np.zeros((SIDE * SIDE, self.channels_), np.float16)]), images)
        return RegionSet(self.runner(self.backbone, list(distinct.values()))[0], images)


class PooledImage(Regions):
    """The mean region, as one more view for the autoencoders."""

    def transform(self, inputs: Sequence[Sequence[str]]) -> np.ndarray:
        return super().transform(inputs).means()


class Pairs(Regions):
    """A post's text and its mean image, side by side in one space. A post with no image gives zeros."""

    column: ClassVar[str] = "post"

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        return super().fit([images for _, images in inputs])

    @property
    def backbone(self) -> Backbone:
        return PairBackbone(self.model_, self.revision_, self.packed)

    def transform(self, inputs: Sequence[Any]) -> np.ndarray:
        pictures = super().transform([images for _, images in inputs]).means()
        captions = np.zeros_like(pictures)
        if rows := [row for row, (_, images) in enumerate(inputs) if images]:
            encoded, cut = self.runner(self.backbone, [inputs[row][0] for row in rows])
            captions[rows], self.last_cut = encoded.values, int(cut.sum())
        return np.hstack([captions, pictures])
