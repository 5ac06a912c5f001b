"""MViR's `tokens` or its `regions`."""

from pipeline import layout
from pipeline.config import Params
from pipeline.datasets.dataset import Dataset
from pipeline.executor import Executor
from pipeline.store.features import skip_features
from pipeline.views.building import build_view
from pipeline.views.pretrained import Regions, Tokens
from stages.harness import run


def main(params: Params, name: str, kind: str) -> None:
    dataset, folder = Dataset.load(name), layout.FEATURES / name / kind
    if not dataset.has_image[dataset.rows["train"]].any():
        why = f"{name} has no images to train on"
        skip_features(folder, why)
        print(f"Skipped: {why}.")
        return
    source = dataset.source
    views = {
        "tokens": Tokens(
            language=source.language,
            model=params.tokens.model,
            max_tokens=source.max_tokens or params.tokens.max_tokens,
        ),
        "regions": Regions(model=params.regions.model, max_images=params.regions.max_images),
    }
    build_view(views[kind], dataset, folder, Executor(params.compute))


if __name__ == "__main__":
    run(main)
