"""Peak memory on generated features: the widest models at ISOT's full size, and MViR at two sizes."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.processes import new_workspace, stage
from benchmarks.timing import Row
from pipeline import layout
from pipeline.datasets.splits import Draw
from pipeline.matrices import Ragged, RegionSet
from pipeline.store.atomic import fresh_folder, write_json
from pipeline.store.features import save_features

ISOT_ITEMS, WORDS, WORDS_AN_ITEM, LIMIT = 44_898, 10_000, 150, 8
WIDTHS = {"word2vec": 100, "glove": 100, "fasttext": 100, "roberta": 768, "smollm": 576}
# It has the most weights and activations of the seven.
HEAVIEST = "me_mVAE"


def _prepare(count: int, characters: int, random: np.random.Generator) -> None:
    folder, ids = fresh_folder(layout.PREPARED / "made"), [str(item) for item in range(count)]
    columns = {"id": ids, "group": ids, "text": [name.ljust(characters) for name in ids]}
    columns |= {
        "split": list(map(Draw(0).alone, ids)),
        "label": random.choice(["fake", "real"], count).tolist(),
    }
    pl.DataFrame(columns).write_parquet(folder / "items.parquet")
    write_json(folder / "dataset.json", {"targets": {"label": ["fake", "real"]}})


def grid_peak(count: int) -> float:
    random = np.random.default_rng(0)
    # A second epoch holds what every later one does.
    with new_workspace(training={"epochs": 2}):
        _prepare(count, 2500, random)
        counts = sparse.random(count, WORDS, WORDS_AN_ITEM / WORDS, "csr", np.float32, random)
        views = {name: random.standard_normal((count, width), np.float32) for name, width in WIDTHS.items()}
        for name, view in (views | {"tfidf": counts, "cv": counts}).items():
            save_features(layout.view_folder("made", name), view, {})
        return stage("grid", "made", HEAVIEST).gigabytes


def mvir_peak(count: int) -> float:
    random = np.random.default_rng(0)
    with new_workspace(mvir={"epochs": 1}):
        _prepare(count, 0, random)
        tokens, regions = (
            Ragged(np.tile(random.random((rows, width)).astype(np.float16), (count, 1)), np.arange(count + 1) * rows)
            for rows, width in ((160, 768), (49, 512))
        )
        images = Ragged(np.arange(count), np.arange(count + 1))
        save_features(layout.FEATURES / "made/tokens", tokens, {})
        save_features(layout.FEATURES / "made/regions", RegionSet(regions, images), {})
        return stage("mvir", "made", "main", files=False).gigabytes


def run() -> Iterator[Row]:
    small, large = mvir_peak(600), mvir_peak(6000)
    yield Row("MViR's memory, 600 items over 6,000", small / large, 0.9, f"{small:.2f} GB and {large:.2f} GB")
    peak = grid_peak(ISOT_ITEMS)
    yield Row(f"{LIMIT} GB over the grid's peak at ISOT's size", LIMIT / peak, 1, f"{peak:.1f} GB, workers included")
