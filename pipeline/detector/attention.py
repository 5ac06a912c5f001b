"""What MViR looked at: the deciding view's region weights over the image, and its tokens."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from pipeline.detector.features import REGIONS, TOKENS, Features
from pipeline.items.images import SIZE, open_image
from pipeline.items.items import Items, image_bytes
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Posts
from pipeline.views.image_backbone import SIDE
from pipeline.views.pretrained import Tokens
from pipeline.views.view import View

SHOWN_TOKENS = 6
# How bright the least weighted region is drawn.
DIMMEST = 0.2


@dataclass
class Attention:
    picture: Image.Image
    tokens: dict[str, float]
    contrast: float  # the heaviest region's weight over the mean, which the picture's stretched shades do not show


def attention(model: MViR, views: Mapping[str, View], features: Features, row: int, items: Items) -> Attention:
    text, images, tokens = items.texts[row], items.images[row], views[TOKENS]
    assert isinstance(tokens, Tokens)
    regions, on_tokens = model.attention(Posts(features[TOKENS], features[REGIONS]), row)
    panels = []
    for image, weights in zip(images, (regions - regions.min()) / max(np.ptp(regions), 1e-12), strict=False):
        light = Image.fromarray(weights.reshape(SIDE, SIDE)).resize((SIZE, SIZE), Image.Resampling.BILINEAR)
        panels.append(
            np.asarray(open_image(image_bytes(image))) * (DIMMEST + (1 - DIMMEST) * np.asarray(light)[..., None])
        )
    pieces: dict[str, float] = defaultdict(float)
    for piece, weight in zip(tokens.backbone.tokens(text), [] if on_tokens is None else on_tokens[:-1], strict=False):
        if piece.strip():
            pieces[piece.strip().lower()] += float(weight)
    top = sorted(pieces, key=lambda piece: -pieces[piece])[:SHOWN_TOKENS]
    picture = Image.fromarray(np.hstack(panels).astype(np.uint8))
    return Attention(picture, {piece: pieces[piece] for piece in top}, float(regions.max() / regions.mean()))
