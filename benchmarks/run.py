"""make bench. `dvc repro` has run in the workspace, and docs/performance.md says which datasets each part needs."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import (
    appending,
    autoencoders,
    classifiers,
    cluster,
    commands,
    grid,
    language_models,
    memory,
    mvir,
    predict,
    quick,
    service,
    subsets,
    survey,
)
from benchmarks.processes import empty_cache
from benchmarks.timing import Row
from pipeline import config
from pipeline.store.atomic import read_json, write_json
from pipeline.studies.study import Study

RESULTS = Path(__file__).with_name("results.json").resolve()
NEEDS = {"table": ("quick", "survey", "long_texts"), "posts": ("quick_images", "images")}


def _liar() -> Study:
    return Study.open(config.load(), "liar")


def _saved() -> dict[str, Any]:
    return {row["work"]: row for row in read_json(RESULTS)} if RESULTS.exists() else {}


def _table(name: str) -> pl.DataFrame:
    return pl.read_csv(name, columns=["text", "label"], infer_schema=False).drop_nulls()


def _posts(name: str) -> pl.DataFrame:
    table = pl.read_csv(name, columns=["text", "label", "image"], infer_schema=False)
    return table.with_columns(image=f"{Path(name).resolve().parent}/" + pl.col("image"))


def _parts(given: Namespace) -> dict[str, Callable[[], Iterator[Row]]]:
    return {
        "commands": commands.run,
        "mvir": mvir.run,
        "language_models": lambda: language_models.run(_liar().dataset.items["text"].to_list()),
        "autoencoders": lambda: autoencoders.run(_liar().views.value["train"]),
        "objective": lambda: autoencoders.race(_liar().views.value),
        "classifiers": lambda: classifiers.run(_liar()),
        "grid": lambda: grid.run(config.load(), _saved()),
        "subsets": lambda: subsets.run(_liar()),
        "appending": lambda: appending.run(_liar().dataset.items),
        "cluster": lambda: cluster.run(config.load()),
        "memory": memory.run,
        "predict": lambda: predict.run(config.load(), given.items),
        "service": lambda: service.run(config.load(), given.items),
        "soak": lambda: service.soak(config.load()),
        "quick": lambda: quick.on_texts(given.table),
        "survey": lambda: survey.rows(given.table),
        "long_texts": lambda: survey.long_texts(given.table),
        "quick_images": lambda: quick.on_posts(given.posts),
        "images": lambda: survey.images(given.posts),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(_parts(Namespace()))}; by default all")
    parser.add_argument("--table", type=_table, help="a large CSV with text and label")
    parser.add_argument("--posts", type=_posts, help="a CSV with text, label and image, a path from its folder")
    parser.add_argument("--items", type=int, help="the most test items of a dataset for predict and service")
    arguments = parser.parse_args()
    parts = _parts(arguments)
    lacking = {part for flag, needy in NEEDS.items() if getattr(arguments, flag) is None for part in needy}
    parts = {name: part for name, part in parts.items() if name not in lacking}
    if unknown := set(arguments.parts) - parts.keys():
        others = (f"with --{flag}, {', '.join(needy)}" for flag, needy in NEEDS.items())
        parser.error(f"{', '.join(sorted(unknown))}: the parts are {'; '.join([', '.join(parts), *others])}")
    # So that a process that a part starts can run the checkout's code in any folder.
    os.environ["PYTHONPATH"] = str(RESULTS.parents[1])
    os.chdir(arguments.workspace)
    print(f"{'work':60}{'ratio':>8}{'target':>8}  met")
    for part in arguments.parts or parts:
        with empty_cache():
            for row in (row.result() for row in parts[part]()):
                figures = f"{row['ratio']:8.2f}{row['target'] or '':>8}"
                print(f"{row['work']:60}{figures}  {row['met']!s:6}{row['note']}", flush=True)
                write_json(RESULTS, list((_saved() | {row["work"]: row}).values()))


if __name__ == "__main__":
    main()
