"""Commands as users run them, with their time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import polars as pl
import psutil

from pipeline import config
from pipeline.cli import workspace


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float = 0


def measured[Result](work: Callable[[], Result]) -> tuple[Cost, Result]:
    """The CPU seconds are this process's, and those of the children that it has waited for."""
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return Cost(time.perf_counter() - start, sum(os.times()[:4]) - cpu), result


def _held(process: psutil.Popen, files: bool) -> int:
    """By the process and its workers. Without `files`, mapped files are left out: the system can drop them."""
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            memory = member.memory_info()
            total += memory.rss - (0 if files else memory.shared)
    return total


def python(*words: str | Path, files: bool = True) -> Cost:
    cost, most = measured(lambda: _peak_bytes(words, files))
    return cost._replace(gigabytes=most / 1e9)


def _peak_bytes(words: tuple[str | Path, ...], files: bool) -> int:
    most = 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([sys.executable, *words], stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            most = max(most, _held(process, files))
            time.sleep(0.05)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{words} failed: {output.read().decode()[-3000:]}")
    return most


def stage(name: str, *words: str, files: bool = True) -> Cost:
    return python("-m", f"stages.{name}", *words, files=files)


def veriview(*words: str | Path) -> Cost:
    return python("-m", "pipeline", *words)


def add_table(table: pl.DataFrame) -> Cost:
    """As the dataset `mine`. Its columns are text, label and perhaps image, with whole paths."""
    table.write_csv("../table.csv")
    flags = [word for name in table.columns for word in (f"--{name}", name)]
    return veriview("add", "mine", "../table.csv", *flags, "--no-fake", *["--images", "/"] * ("image" in table))


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, patch.dict("os.environ", VERIVIEW_WORK=folder):
        yield Path(folder)


@contextmanager
def new_workspace(**changes: Any) -> Iterator[None]:
    """Enters one. A dict in `changes` is merged into that section of its parameters."""
    with empty_cache() as folder:
        with chdir(workspace.PACKAGE.parent):
            veriview("init", folder / "study")
        with chdir(folder / "study"):
            values = config.read_yaml(Path("params.yaml"))
            for key, value in changes.items():
                values[key] = {**values[key], **value} if isinstance(value, dict) else value
            workspace.write_params(values)
            yield
