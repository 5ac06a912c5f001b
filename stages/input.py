"""MViR's `tokens` or its `regions`, or the detector's `pairs`."""

from typing import TYPE_CHECKING

import polars as pl

from pipeline import layout
from pipeline.config import Params
from pipeline.store.manifests import skip_features
from stages.harness import run

if TYPE_CHECKING:
    from pipeline.views.view import View


def why_skipped(params: Params, kind: str) -> str | None:
    """By the parameters alone. Without MViR, the regions serve only a detector that has no pairs to read."""
    if kind == "pairs":
        return None if params.pairs.enabled else "pairs.enabled is false"
    if params.mvir.enabled or (kind == "regions" and not params.pairs.enabled):
        return None
    return "mvir.enabled is false"


def _lacks_images(name: str) -> str | None:
    items = pl.read_parquet(layout.PREPARED / name / "items.parquet", columns=["split", "images"])
    return None if items.filter(split="train")["images"].list.len().sum() else f"{name} has no images to train on"


def input_view(params: Params, name: str, kind: str) -> View:
    from pipeline.views.backbone import revision_of
    from pipeline.views.pretrained import Tokens
    from pipeline.views.pretrained_images import Captions, Pairs, Regions
    from pipeline.views.tower_backbones import is_siglip

    source, max_images = params.sources[name], params.regions.max_images
    above = params.mvir.tuned_layers if params.mvir.enabled else 0
    if kind == "pairs":
        return Pairs(language=source.language, model=params.pairs.model, max_images=max_images)
    if kind == "regions":
        return Regions(model=params.regions.model, max_images=max_images, layers_above=above)
    max_tokens = source.max_tokens or params.tokens.max_tokens
    tokens = Tokens(language=source.language, model=params.tokens.model, max_tokens=max_tokens, layer=-above)
    if is_siglip(tokens.model_name, revision_of(tokens.model_name)):
        return Captions(language=source.language, model=params.tokens.model, layers_above=above)
    return tokens


def main(params: Params, name: str, kind: str) -> None:
    folder = layout.FEATURES / name / kind
    if why := _lacks_images(name) or why_skipped(params, kind):
        skip_features(folder, why)
        return
    from pipeline.executor import Executor
    from pipeline.items.dataset import Dataset
    from pipeline.views.filling import build_view

    build_view(input_view(params, name, kind), Dataset.load(name), folder, Executor(params.compute))


if __name__ == "__main__":
    run(main)
