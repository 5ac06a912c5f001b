"""What MViR looked at: the deciding view's region weights over the image, and its tokens."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.datasets.images import SIZE, open_image
from pipeline.detector.members import REGIONS, TOKENS, Features
from pipeline.views.image_backbone import SIDE

SHOWN_TOKENS = 6
# How bright the least weighted region is drawn.
DIMMEST = 0.2


@dataclass
class Attention:
    picture: Image.Image
    tokens: dict[str, float]
    contrast: float  # the heaviest region's weight over the mean, which the picture's stretched shades do not show


def attention(
    model: Any, views: dict[str, Any], features: Features, row: int, text: str, images: Sequence[Path | bytes]
) -> Attention:
    from pipeline.mvir.posts import Posts

    regions, on_tokens = model.attention(Posts(features[TOKENS], features[REGIONS]), row)
    panels = []
    for path, weights in zip(images, (regions - regions.min()) / max(np.ptp(regions), 1e-12), strict=False):
        light = Image.fromarray(weights.reshape(SIDE, SIDE)).resize((SIZE, SIZE), Image.Resampling.BILINEAR)
        panels.append(np.asarray(open_image(path)) * (DIMMEST + (1 - DIMMEST) * np.asarray(light)[..., None]))
    pieces: dict[str, float] = defaultdict(float)
    for piece, weight in zip(
        views[TOKENS].backbone.tokens(text), [] if on_tokens is None else on_tokens[:-1], strict=False
    ):
        if piece.strip():
            pieces[piece.strip().lower()] += float(weight)
    top = sorted(pieces, key=lambda piece: -pieces[piece])[:SHOWN_TOKENS]
    picture = Image.fromarray(np.hstack(panels).astype(np.uint8))
    return Attention(picture, {piece: pieces[piece] for piece in top}, float(regions.max() / regions.mean()))
