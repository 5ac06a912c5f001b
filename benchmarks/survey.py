"""Every command and stage on a table and on a tenth of it, to find what grows faster than the rows."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.processes import Cost, new_workspace, python, stage, veriview
from benchmarks.timing import Row

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
VIEWS = ["tfidf", "cv", "word2vec", "glove", "fasttext", "minilm"]
PARAMS = {
    "text_views": VIEWS,
    "view_settings": {"minilm": {"model": SMALL_MODEL}},
    "autoencoders": ["jointAAE", "mVAE"],
    "grid": {"latents": [70, 350]},
    "subsets": {"limit": 6},
}
STAGES = [
    ("prepare",),
    *(("view", name) for name in VIEWS),
    *(("input", kind) for kind in ("tokens", "regions", "pairs")),
    *(("reference", name) for name in ("baselines", "single_views", "references")),
    ("grid", "jointAAE"),
    ("grid", "mVAE"),
    ("subsets",),
    ("detector",),
    ("analyse",),
]
MODEL, SCORED = "models/mine/label", 100_000
IN_PYTHON = f"import polars, pipeline; pipeline.Detector.load('{MODEL}').predict(polars.read_csv('../new.csv'))"
MOST_GROWTH = 12


def _costs(table: pl.DataFrame) -> dict[str, Cost]:
    table.write_csv("../table.csv")
    costs = {"add": veriview("add", "mine", "../table.csv", "--text", "text", "--label", "label")}
    for name, *words in STAGES:
        costs[" ".join([name, *words])] = stage(name, "mine", *words)
    return {name: cost for name, cost in costs.items() if not name.startswith("input")} | {"report": stage("report")}


def _predicting(texts: pl.DataFrame, count: int) -> dict[str, Cost]:
    # Numbered, so that no two are the same.
    rows = texts.sample(count, with_replacement=True, seed=0).select(pl.format("{} {}", "text", pl.int_range(count)))
    rows.write_csv("../new.csv", include_header=True)
    command = veriview("predict", MODEL, "../new.csv", "--text", rows.columns[0], "-o", "../out.csv", "--overwrite")
    return {"predict": command, "predict in Python": python("-c", IN_PYTHON)}


def _rows(small: dict[str, Cost], large: dict[str, Cost], sizes: str) -> Iterator[Row]:
    for name, cost in large.items():
        note = f"{small[name].seconds:.1f} s and {cost.seconds:.1f} s for {sizes} rows; {cost.gigabytes:.1f} GB"
        yield Row(f"{MOST_GROWTH} over the growth of {name}", MOST_GROWTH * small[name].seconds / cost.seconds, 1, note)


def run(file: Path) -> Iterator[Row]:
    table = pl.read_csv(file, columns=["text", "label"], infer_schema=False).drop_nulls()
    with new_workspace(**PARAMS):
        small = _costs(table.sample(fraction=0.1, seed=0))
    with new_workspace(**PARAMS):
        yield from _rows(small, _costs(table), f"{len(table) // 10:,} and {len(table):,}")
        one, *many = (_predicting(table, count) for count in (1, SCORED // 10, SCORED))
    yield from _rows(many[0], many[1], f"{SCORED // 10:,} and {SCORED:,}")
    for name, cost in one.items():
        yield Row(f"Cold starts a minute of {name}", 60 / cost.seconds, None, f"{cost.seconds:.1f} s for one row")
