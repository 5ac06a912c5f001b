"""The backbone views after 1% more rows are added, against their first run."""

from collections.abc import Iterator

import polars as pl

from benchmarks.processes import new_workspace, stage, veriview
from benchmarks.timing import Row, compared

VIEWS = ("roberta", "smollm")


def run(items: pl.DataFrame) -> Iterator[Row]:
    first, seconds = len(items) * 100 // 101, []
    with new_workspace():
        for rows, flags in ((items[:first], []), (items[first:], ["--append"])):
            rows.select("text", "label").write_csv(file := f"../{len(rows)}.csv")
            veriview("add", "mine", file, "--text", "text", "--label", "label", *flags)
            stage("prepare", "mine")
            seconds.append(sum(stage("view", "mine", view).seconds for view in VIEWS))
    yield compared(
        "Backbone views after adding 1% to LIAR", seconds[1], seconds[0], 10, "less work: only the new rows are read"
    )
