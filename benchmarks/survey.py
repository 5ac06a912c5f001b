"""The commands and stages on some input and on a tenth of it, to find what grows faster than the input."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from benchmarks.processes import Cost, add_table, new_workspace, python, stage, veriview
from benchmarks.timing import Row

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
VIEWS = ["tfidf", "cv", "word2vec", "glove", "fasttext", "minilm"]
PARAMS = {
    "text_views": VIEWS,
    "view_settings": {"minilm": {"model": SMALL_MODEL}},
    "autoencoders": ["jointAAE", "mVAE"],
    "grid": {"latents": [70, 350]},
    "subsets": {"limit": 6},
    "tuning": {"enabled": False},
}
INPUTS = [("input", kind) for kind in ("tokens", "regions", "pairs")]
STAGES = [
    ("prepare",),
    *(("view", name) for name in VIEWS),
    *INPUTS,
    *(("reference", name) for name in ("baselines", "single_views", "references")),
    ("grid", "jointAAE"),
    ("grid", "mVAE"),
    ("subsets",),
    ("detector",),
    ("analyse",),
]
# Those that read the texts themselves.
TEXT_STAGES = [("prepare",), *(("view", name) for name in VIEWS), *INPUTS, ("reference", "baselines"), ("detector",)]
IMAGE_PARAMS = {"text_views": ["tfidf"], "mvir": {"epochs": 2}, "tuning": {"enabled": False}}
IMAGE_STAGES = [
    ("prepare",),
    ("view", "tfidf"),
    *INPUTS,
    ("probe",),
    ("mvir", "main"),
    ("detector",),
]
LONG_TEXTS, LONG_CHARACTERS = 500, 20_000
MODEL, SCORED = "models/mine/label", 100_000
IN_PYTHON = f"import polars, pipeline; pipeline.Detector.load('{MODEL}').predict(polars.read_csv('../new.csv'))"
MOST_GROWTH = 12


def _costs(table: pl.DataFrame, stages: Sequence[tuple[str, ...]]) -> dict[str, Cost]:
    """Stages that have nothing to do are run, since later ones read their outputs, but are not listed."""
    costs = {"add": add_table(table)}
    for name, *words in stages:
        cost = stage(name, "mine", *words)
        if name != "input" or "image" in table:
            costs[" ".join([name, *words])] = cost
    return costs


def _predicting_table(table: pl.DataFrame) -> Cost:
    table.write_csv("../new.csv")
    return veriview("predict", MODEL, "../new.csv", "--images", "/", "-o", "../out.csv", "--overwrite")


def _predicting(texts: pl.DataFrame, count: int) -> dict[str, Cost]:
    # Numbered, so that no two are the same.
    rows = texts.sample(count, with_replacement=True, seed=0).select(pl.format("{} {}", "text", pl.int_range(count)))
    rows.write_csv("../new.csv", include_header=True)
    command = veriview("predict", MODEL, "../new.csv", "--text", rows.columns[0], "-o", "../out.csv", "--overwrite")
    return {"predict": command, "predict in Python": python("-c", IN_PYTHON)}


def _rows(small: dict[str, Cost], large: dict[str, Cost], grown: str, size: int) -> Iterator[Row]:
    for name, cost in large.items():
        note = (
            f"{small[name].seconds:.1f} s and {cost.seconds:.1f} s for {size // 10:,} and {size:,}; "
            f"CPU {small[name].cpu_seconds:.1f} s and {cost.cpu_seconds:.1f} s; {cost.gigabytes:.1f} GB"
        )
        ratio = MOST_GROWTH * small[name].seconds / cost.seconds
        yield Row(f"{MOST_GROWTH} over the growth of {name} with the {grown}", ratio, 1, note)


def rows(table: pl.DataFrame) -> Iterator[Row]:
    with new_workspace(**PARAMS):
        small = _costs(table.sample(fraction=0.1, seed=0), STAGES)
    with new_workspace(**PARAMS):
        yield from _rows(small, _costs(table, STAGES), "rows", len(table))
        one, *many = (_predicting(table, count) for count in (1, SCORED // 10, SCORED))
    yield from _rows(many[0], many[1], "rows", SCORED)
    for name, cost in one.items():
        yield Row(f"Cold starts a minute of {name}", 60 / cost.seconds, None, f"{cost.seconds:.1f} s for one row")


def _long_texts(table: pl.DataFrame, characters: int) -> pl.DataFrame:
    """Each is made of short ones that have its label."""
    draw, by_label = random.Random(0), dict(table.group_by("label").agg("text").rows())
    count = 2 * characters * len(table) // table["text"].str.len_chars().sum()
    labels = table["label"].sample(LONG_TEXTS, with_replacement=True, seed=0)
    texts = [" ".join(draw.choices(by_label[label], k=int(count) + 1))[:characters] for label in labels]
    return pl.DataFrame({"text": texts, "label": labels})


def _growth(
    tables: Sequence[pl.DataFrame], stages: Sequence[tuple[str, ...]], params: dict[str, Any]
) -> tuple[dict[str, Cost], dict[str, Cost]]:
    """Of a small table and a large one. The large one's detector scores both, as the other may have other members."""
    with new_workspace(**params):
        small = _costs(tables[0], stages)
    with new_workspace(**params):
        large = _costs(tables[1], stages)
        small["predict"], large["predict"] = map(_predicting_table, tables)
    return small, large


def long_texts(table: pl.DataFrame) -> Iterator[Row]:
    tables = [_long_texts(table, characters) for characters in (LONG_CHARACTERS // 10, LONG_CHARACTERS)]
    yield from _rows(*_growth(tables, TEXT_STAGES, PARAMS), "characters", LONG_CHARACTERS)


def images(posts: pl.DataFrame) -> Iterator[Row]:
    tables = [posts.sample(fraction=fraction, seed=0) for fraction in (0.1, 1)]
    yield from _rows(*_growth(tables, IMAGE_STAGES, IMAGE_PARAMS), "images", len(posts))
