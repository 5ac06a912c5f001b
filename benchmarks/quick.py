"""A first `dvc repro` of the quick preset, against the stages of that run in which the backbones read the data."""

import re
import subprocess
import time
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
import psutil

from benchmarks.processes import add_table, new_workspace, veriview
from benchmarks.timing import Row

SIZES = (1200, 20_000)
MOST_PASSES = 2


def stage_costs() -> tuple[dict[str, np.ndarray], list[str]]:
    """Each stage's seconds and CPU seconds, with DVC's work on it, and the stages that ran a backbone."""
    process = psutil.Popen(["dvc", "repro"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(process.cpu_times()[:4])])

    starts, passes, lines = [("DVC's start", clocks())], [], []
    for line in process.stdout:
        lines.append(line)
        if stage := re.match(r"Running stage '(.+)'", line):
            starts.append((stage[1], clocks()))
        elif re.match(r"Running \S+ on [\d,]+ new inputs", line) and starts[-1][0].startswith(("view@", "input@")):
            passes.append(starts[-1][0])
    starts.append(("", clocks()))
    if process.wait():
        raise RuntimeError("".join(lines[-40:]))
    return {name: end - start for (name, start), (_, end) in pairwise(starts)}, passes


def _row(title: str, table: pl.DataFrame) -> Row:
    with new_workspace():
        add_table(table)
        veriview("preset", "quick")
        costs, passes = stage_costs()
    whole, backbones = (np.sum([costs[name] for name in names], axis=0) for names in (costs, set(passes)))
    longest = sorted(costs.keys() - passes, key=lambda name: -costs[name][1])[:3]
    note = (
        f"{whole[0]:.0f} s against {backbones[0]:.0f} s; CPU {whole[1]:.0f} s against {backbones[1]:.0f} s, then "
        + ", ".join(f"{name} {costs[name][1]:.1f}" for name in longest)
    )
    seconds = {name: cost.round(2).tolist() for name, cost in costs.items()}
    work = f"{MOST_PASSES} over the passes that quick takes on {len(table):,} {title}"
    return Row(work, MOST_PASSES * backbones[0] / whole[0], 1, note, seconds=seconds)


def on_texts(table: pl.DataFrame) -> Iterator[Row]:
    for size in sorted({min(size, len(table)) for size in SIZES}):
        yield _row("texts", table.sample(size, seed=0))


def on_posts(posts: pl.DataFrame) -> Iterator[Row]:
    yield _row("posts with images", posts)
