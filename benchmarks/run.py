"""make bench. The workspace has LIAR and FA-KES, and `dvc repro` has run in it."""

import os
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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
    subsets,
    survey,
)
from benchmarks.processes import empty_cache
from benchmarks.timing import Row
from pipeline import config
from pipeline.store.atomic import read_json, write_json
from pipeline.studies.study import Study

RESULTS = Path(__file__).with_name("results.json").resolve()


def _liar() -> Study:
    return Study.open(config.load(), "liar")


def _saved() -> dict[str, Any]:
    return {row["work"]: row for row in read_json(RESULTS)} if RESULTS.exists() else {}


def _parts(table: Path | None) -> dict[str, Callable[[], Iterator[Row]]]:
    return {
        "commands": commands.run,
        "mvir": mvir.run,
        "language_models": lambda: language_models.run(_liar().dataset.items["text"].to_list()),
        "autoencoders": lambda: autoencoders.run(_liar().views.value["train"]),
        "classifiers": lambda: classifiers.run(_liar()),
        "grid": lambda: grid.run(config.load(), _saved()),
        "subsets": lambda: subsets.run(_liar()),
        "appending": lambda: appending.run(_liar().dataset.items),
        "cluster": lambda: cluster.run(config.load()),
        "memory": memory.run,
    } | ({"survey": lambda: survey.run(table)} if table else {})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(_parts(Path()))}; by default all")
    parser.add_argument("--table", type=lambda name: Path(name).resolve(), help="a large CSV with text and label")
    arguments = parser.parse_args()
    parts = _parts(arguments.table)
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"{', '.join(sorted(unknown))}: the parts are {', '.join(parts)}, and survey with --table")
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
