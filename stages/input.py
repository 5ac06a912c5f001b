"""MViR's `tokens` or its `regions`, or the detector's `pairs`."""

import polars as pl

from pipeline import layout
from pipeline.config import Params
from pipeline.store.features import skip_features
from stages.harness import run


def _why_skipped(params: Params, name: str, kind: str) -> str | None:
    if kind == "pairs" and not params.pairs.enabled:
        return "pairs.enabled is false"
    items = pl.read_parquet(layout.PREPARED / name / "items.parquet", columns=["split", "images"])
    return None if items.filter(split="train")["images"].list.len().sum() else f"{name} has no images to train on"


def main(params: Params, name: str, kind: str) -> None:
    folder = layout.FEATURES / name / kind
    if why := _why_skipped(params, name, kind):
        skip_features(folder, why)
        return
    from pipeline.executor import Executor
    from pipeline.items.dataset import Dataset
    from pipeline.views.filling import build_view
    from pipeline.views.pretrained import Tokens
    from pipeline.views.pretrained_images import Pairs, Regions

    dataset = Dataset.load(name)
    source, max_images = dataset.source, params.regions.max_images
    views = {
        "tokens": Tokens(
            language=source.language,
            model=params.tokens.model,
            max_tokens=source.max_tokens or params.tokens.max_tokens,
        ),
        "regions": Regions(model=params.regions.model, max_images=max_images),
        "pairs": Pairs(language=source.language, model=params.pairs.model, max_images=max_images),
    }
    build_view(views[kind], dataset, folder, Executor(params.compute))


if __name__ == "__main__":
    run(main)
