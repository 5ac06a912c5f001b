"""How long the daily commands take when they have nothing to do."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.timing import Row, compared, timed


def _seconds(*command: str) -> float:
    return min(timed(lambda: subprocess.run(command, check=True, capture_output=True))[0] for _ in range(3))


def run() -> Iterator[Row]:
    yield compared(
        "dvc repro with nothing to do, against dvc status", _seconds("dvc", "repro"), _seconds("dvc", "status"), 0.67
    )
    polars = _seconds(sys.executable, "-c", "import polars")
    yield compared("veriview --help, against importing polars", _seconds("veriview", "--help"), polars, 0.5)
