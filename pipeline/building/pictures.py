"""Pictures of what MViR looked at, for the report."""

from pathlib import Path

import numpy as np
import polars as pl

from pipeline.building.materials import FeatureStore, TargetMaterials
from pipeline.items.dataset import Dataset

PICTURES = 4
QUALITY = 85


def _shown_rows(dataset: Dataset, target: str) -> list[int]:
    """The first test items of each class that have an image: not the best-looking ones."""
    test = dataset.rows["test"]
    rows = test[dataset.has_image[test]]
    turns = pl.DataFrame({"label": dataset.labels(target)[rows]}).select(pl.int_range(pl.len()).over("label"))
    return rows[np.argsort(turns.to_series().to_numpy(), kind="stable")[:PICTURES]].tolist()


def draw_attention(store: FeatureStore, target: str, folder: Path) -> list[dict[str, object]]:
    """Saves the deciding cue's map and each view's for a few items, and describes them."""
    if not (state := TargetMaterials(store, target).saved_model("mvir")):
        return []
    # Imported here, so that a run without MViR does not wait for torch.
    from pipeline.detector.attention import attention
    from pipeline.mvir.model import MViR

    dataset, model = store.study.dataset, MViR.from_state(state)
    shown: list[dict[str, object]] = []
    for number, row in enumerate(_shown_rows(dataset, target)):
        seen, stem = (
            attention(model, store.views, store.features, row, store.items),
            f"attention-{target}-{number}",
        )
        views = {f"{stem}-view-{view}.jpg": picture for view, picture in enumerate(seen.views, start=1)}
        for name, picture in ({f"{stem}.jpg": seen.picture} | views).items():
            picture.save(folder / name, quality=QUALITY)
        facts = {"tokens": seen.tokens, "contrast": seen.contrast, "overlap": seen.overlap}
        shown.append({"row": row, "picture": f"{stem}.jpg", "views": list(views)} | facts)
    return shown
