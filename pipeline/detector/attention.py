"""What MViR looked at: the deciding cue's weights over the image and the tokens, and each view's map."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from pipeline.detector.features import REGIONS, TOKENS, Features
from pipeline.detector.tops import Top
from pipeline.items.images import SIZE, open_image
from pipeline.items.items import Items, image_bytes
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Posts
from pipeline.views.image_backbone import SIDE
from pipeline.views.pretrained import Tokens
from pipeline.views.pretrained_images import Captions
from pipeline.views.view import View

SHOWN_TOKENS = 6
# How bright the least weighted region is drawn.
DIMMEST = 0.2
VIEW_SIZE = SIZE // 2


@dataclass
class Attention:
    picture: Image.Image  # the deciding cue's
    tokens: dict[str, float]
    contrast: float  # the heaviest region's weight over the mean, which the picture's stretched shades do not show
    views: list[Image.Image]  # not stretched, so a view that reads the whole image is lit all over
    overlap: float | None  # between this item's views


def _lit(images: Sequence[Image.Image], shares: np.ndarray, size: int) -> Image.Image:
    """The images side by side, with each region as bright as its share, (images, regions) from 0 to 1."""
    panels = []
    for image, share in zip(images, shares, strict=True):
        light = Image.fromarray(share.reshape(SIDE, SIDE)).resize((size, size), Image.Resampling.BILINEAR)
        panels.append(np.asarray(image.resize((size, size))) * (DIMMEST + (1 - DIMMEST) * np.asarray(light)[..., None]))
    return Image.fromarray(np.hstack(panels).astype(np.uint8))


def _heaviest(pieces: Sequence[str], weights: np.ndarray | None) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    # The last row is the closing token, even where the text was cut before it.
    for piece, weight in zip(pieces, [] if weights is None else weights[:-1], strict=False):
        if piece.strip():
            totals[piece.strip().lower()] += float(weight)
    return {piece: totals[piece] for piece in sorted(totals, key=lambda piece: -totals[piece])[:SHOWN_TOKENS]}


def attention(model: MViR, views: Mapping[str, View], features: Features, row: int, items: Items) -> Attention:
    """For an item that has an image."""
    tokens = views[TOKENS]
    assert isinstance(tokens, Tokens | Captions)
    posts = Posts(features[TOKENS], features[REGIONS], Top.above(tokens), Top.above(views[REGIONS]))
    regions, on_tokens = model.attention(posts, row)
    images = [open_image(image_bytes(image)) for image in items.images[row][: len(regions)]]
    return Attention(
        picture=_lit(images, (regions - regions.min()) / max(np.ptp(regions), 1e-12), SIZE),
        tokens=_heaviest(tokens.pieces(items.texts[row]), on_tokens),
        contrast=float(regions.max() / regions.mean()),
        views=[_lit(images, weights / weights.max(), VIEW_SIZE) for weights in model.view_maps(posts, row)],
        overlap=model.view_overlap(posts, np.array([row])),
    )
