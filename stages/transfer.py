"""Every dataset's detector and baseline on every other dataset's test split."""

import csv
from collections.abc import Iterator
from typing import Any

from pipeline import layout
from pipeline.config import Params
from pipeline.store.atomic import replacing
from stages.harness import run

COLUMNS = [
    *("trained_on", "trained_target", "tested_on", "tested_target", "method", "items", "overlap"),
    *("accuracy", "accuracy_low", "accuracy_high", "macro_f1", "macro_f1_low", "macro_f1_high", "note"),
]


def main(params: Params) -> None:
    rows = list(_rows(params)) if len(params.datasets) > 1 else []
    with replacing(layout.METRICS / "transfer.csv") as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _rows(params: Params) -> Iterator[dict[str, Any]]:
    # Imported here, since they take seconds to load and one dataset needs none of them.
    from pipeline.building.findings import table_of
    from pipeline.building.transfer import Trained
    from pipeline.executor import Executor
    from pipeline.items.dataset import Dataset

    executor = Executor(params.compute)
    tasks = [(dataset, target) for dataset in map(Dataset.load, params.datasets) for target in dataset.targets]
    for source, source_target in tasks:
        trained = None
        for other, target in tasks:
            if other is source:
                continue
            pair = dict(zip(COLUMNS, (source.name, source_target, other.name, target), strict=False))
            if set(other.targets[target]) != set(source.targets[source_target]):
                yield pair | {"note": "The classes differ."}
                continue
            trained = trained or Trained.load(source.name, source_target, executor)
            scores = trained.scores_on(other, target)
            yield from table_of([pair | row for row in scores], COLUMNS).to_dicts()


if __name__ == "__main__":
    run(main)
