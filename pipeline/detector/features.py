"""The named features that a detector's members read."""

from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np

from pipeline.matrices import Ragged, RegionSet

# Features beside those of `text_views`, whose names cannot hold a space.
WORDS, CHARACTERS, SHAPES = "word runs", "character runs", "shape runs"
TOKENS, REGIONS = "text tokens", "image regions"
POOLED_TOKENS, POOLED_IMAGE = "pooled tokens", "pooled image"
PAIRS, PAIRED_TEXT, PAIRED_IMAGE = "text-image pairs", "paired text", "paired image"
MATCH, AGREEMENT = "text-image match", "text-image agreement"
# The tokens below the layers that are tuned. Explanations show this name.
TUNED_LAYERS = "tuned layers"
# The member that reads word runs alone. Every detector is compared with it.
BASELINE = "baseline"


def _agreement(pairs: np.ndarray) -> np.ndarray:
    return np.multiply(*np.hsplit(pairs, 2))


# Features that are worked out from a view's output: that view, and how.
DERIVED: dict[str, tuple[str, Callable[[Any], np.ndarray]]] = {
    POOLED_TOKENS: (TOKENS, Ragged.means),
    POOLED_IMAGE: (REGIONS, RegionSet.means),
    PAIRED_TEXT: (PAIRS, lambda pairs: np.hsplit(pairs, 2)[0]),
    PAIRED_IMAGE: (PAIRS, lambda pairs: np.hsplit(pairs, 2)[1]),
    AGREEMENT: (PAIRS, _agreement),
    MATCH: (PAIRS, lambda pairs: _agreement(pairs).sum(axis=1, keepdims=True)),
}

# By name. Each is a matrix, but for the tokens and the regions.
Features = dict[str, Any]


def views_behind(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(DERIVED[name][0] if name in DERIVED else name for name in names))


def with_derived(features: Features, wanted: Container[str] = DERIVED) -> Features:
    return features | {
        name: derive(features[view]) for name, (view, derive) in DERIVED.items() if name in wanted and view in features
    }


def needs_image(names: Iterable[str]) -> bool:
    return not {REGIONS, PAIRS}.isdisjoint(views_behind(names))
