"""The views that a frozen image backbone computes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from pipeline.errors import UserError
from pipeline.items.images import Decoded, ImageSource
from pipeline.items.items import Images
from pipeline.matrices import Ragged, RegionSet
from pipeline.views.backbone import Backbone
from pipeline.views.image_backbone import SIDE, ImageBackbone
from pipeline.views.pair_backbone import PairBackbone
from pipeline.views.pretrained import Pretrained, alphabet_of, familiar_words
from pipeline.views.runners import input_key
from pipeline.views.tower_backbones import CaptionBackbone, PatchBackbone, is_siglip


def _source(image: str | ImageSource) -> ImageSource:
    return Path(image) if isinstance(image, str) else image


def _key(image: ImageSource) -> str:
    return input_key(image.source if isinstance(image, Decoded) else image)


@dataclass(kw_only=True, eq=False, repr=False)
class Regions(Pretrained):
    """The regions of each item's first `max_images` images, from below the network's top `layers_above` layers."""

    column: ClassVar[str] = "images"

    max_images: PositiveInt = 4
    layers_above: NonNegativeInt = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.patches_ = False  # whether the network is SigLIP, which detectors of format 1 could not read

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        backbone = ImageBackbone.named(self.model_name)
        self.model_, self.revision_ = backbone.model, backbone.revision
        self.patches_ = is_siglip(self.model_, self.revision_)
        first = next((_source(image) for images in inputs for image in images), None)
        if first is None:
            raise UserError("No training item has an image. Take the image view out of text_views.")
        self.channels_ = self.runner(self.backbone, [first])[0].values.shape[1]
        return self

    @property
    def backbone(self) -> Backbone:
        kind = PatchBackbone if self.patches_ else ImageBackbone
        return kind(self.model_, self.revision_, self.packed, layers_above=self.layers_above)

    def transform(self, inputs: Sequence[Images]) -> Any:
        self.last_cut = np.array([len(images) > self.max_images for images in inputs], dtype=bool)
        used = [[_source(image) for image in images[: self.max_images]] for images in inputs]
        digests = {image: _key(image) for images in used for image in images}
        distinct = {digest: image for image, digest in digests.items()}
        positions = {digest: position for position, digest in enumerate(distinct)}
        owned = Ragged.of([np.array([positions[digests[image]] for image in images], np.int64) for images in used])
        if not distinct:
            return RegionSet(Ragged.of([np.zeros((SIDE * SIDE, self.channels_), np.float16)]), owned)
        return RegionSet(self.runner(self.backbone, list(distinct.values()))[0], owned)


class PooledImage(Regions):
    """The mean region, as one more view for the autoencoders."""

    def transform(self, inputs: Sequence[Images]) -> np.ndarray:
        return super().transform(inputs).means()


class Pairs(Regions):
    """A post's text and its mean image, side by side in one space. A post with no image gives zeros."""

    column: ClassVar[str] = "post"

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        self.alphabet_ = alphabet_of([text for text, _ in inputs])
        return super().fit([images for _, images in inputs])

    @property
    def backbone(self) -> Backbone:
        return PairBackbone(self.model_, self.revision_, self.packed)

    def transform(self, inputs: Sequence[Any]) -> np.ndarray:
        pictures = super().transform([images for _, images in inputs]).means()
        captions = np.zeros_like(pictures)
        if rows := [row for row, (_, images) in enumerate(inputs) if images]:
            encoded, cut = self.runner(self.backbone, [inputs[row][0] for row in rows])
            captions[rows] = encoded.values
            self.last_cut[rows] |= cut
        return np.hstack([captions, pictures])

    def understood(self, texts: Sequence[str], features: Any) -> np.ndarray:
        return super().understood(familiar_words(texts, self.alphabet_), features)


@dataclass(kw_only=True, eq=False, repr=False)
class Captions(Pretrained):
    """The tokens of SigLIP's text tower, from below its top `layers_above` layers."""

    layers_above: NonNegativeInt = 0

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        self.alphabet_ = alphabet_of(inputs)
        return super().fit(inputs)

    @property
    def backbone(self) -> CaptionBackbone:
        return CaptionBackbone(self.model_, self.revision_, self.packed, layers_above=self.layers_above)

    def transform(self, inputs: Sequence[str]) -> Ragged:
        rows, self.last_cut = self.runner(self.backbone, inputs)
        return rows

    def pieces(self, text: str) -> list[str]:
        return self.backbone.tokens(text)

    def understood(self, texts: Sequence[str], features: Any) -> np.ndarray:
        return self.backbone.knows(familiar_words(texts, self.alphabet_))
