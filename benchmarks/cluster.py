"""FA-KES's grid on one and on two Dask workers of one thread, on loopback."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil
from distributed import Client

from benchmarks.processes import empty_cache
from benchmarks.timing import Row, compared, timed
from pipeline.config import Params
from pipeline.studies.grid import run_grid
from pipeline.studies.study import Study

QUIET = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def _cluster(folder: Path, workers: int) -> Iterator[str]:
    file, code = str(folder / "scheduler.json"), os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    worker = ("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
    with ExitStack() as stack:
        for role in [("scheduler", "--port", "0"), *[worker] * workers]:
            command = [sys.executable, "-m", "dask", *role, *QUIET, "--scheduler-file", file]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=code, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
            # A lab's workers have long since imported their libraries.
            client.run(exec, "import pipeline.studies.encoding, pipeline.classifiers.forests")
        yield file


def _grid(params: Params, scheduler: str, classifiers: list[str]) -> tuple[float, float]:
    """Its seconds, and the megabytes that crossed the loopback."""
    compute = params.compute.model_copy(update={"scheduler": scheduler, "threads": 1})
    grid = params.grid.model_copy(update={"classifiers": classifiers})
    study = Study.open(params.model_copy(update={"compute": compute, "grid": grid}), "fakes")
    before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    seconds = sum(timed(partial(run_grid, study, name))[0] for name in params.autoencoders)
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
    assert study.executor.cluster
    study.executor.cluster.close()
    return seconds, sent / 1e6


def run(params: Params) -> Iterator[Row]:
    every, seconds, sent = params.grid.classifiers, {}, {}
    for workers in (1, 2):
        with empty_cache() as work, _cluster(work, workers) as scheduler:
            seconds[workers] = _grid(params, scheduler, every)[0]
            # Once the models that either grid chooses are cached, all that travels is for the cells.
            _grid(params, scheduler, every[:1])
            for classifiers in (every[:1], every):
                shutil.rmtree(work / "units/fit_cell")
                sent[workers, len(classifiers)] = _grid(params, scheduler, classifiers)[1]
    yield compared("FA-KES's grid on two workers, against one", seconds[2], seconds[1], 1.7)
    note = "; ".join(f"{size:.0f} MB for {count} x 42 cells on {workers}" for (workers, count), size in sent.items())
    yield Row("Bytes sent for 42 cells over those for 294, on one worker", sent[1, 1] / sent[1, len(every)], 0.9, note)
