"""make bench: run.py WORKSPACE [PART...], where the workspace has LIAR and `dvc repro` has run in it."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import autoencoders, commands, language_models, mvir
from benchmarks.timing import Row
from pipeline import config
from pipeline.store.atomic import read_json, write_json
from pipeline.studies.study import Study

RESULTS = Path(__file__).with_name("results.json").resolve()


def main(workspace: str, *chosen: str) -> None:
    os.chdir(workspace)
    study = Study.open(config.load(), "liar")
    parts: dict[str, Callable[[], Iterator[Row]]] = {
        "commands": commands.run,
        "mvir": mvir.run,
        "language_models": lambda: language_models.run(study.dataset.items["text"].to_list()),
        "autoencoders": lambda: autoencoders.run(study.views.value["train"]),
    }
    results = {row["work"]: row for row in read_json(RESULTS)} if chosen and RESULTS.exists() else {}
    print(f"{'work':52}{'ratio':>8}{'target':>8}  met")
    for part in chosen or parts:
        for row in (row.result() for row in parts[part]()):
            print(
                f"{row['work']:52}{row['ratio']:8.2f}{row['target'] or '':>8}  {row['met']!s:6}{row['note']}",
                flush=True,
            )
            results[row["work"]] = row
            write_json(RESULTS, list(results.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
