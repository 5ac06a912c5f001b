"""The detector's stage, noting in a file the CPU-seconds that the tuned layers take to learn and to answer."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from pipeline.tuning.learner import TunedLayers
from stages import detector
from stages.harness import run

spent: list[float] = []


def counted(method: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        start = time.process_time()
        result = method(*arguments)
        spent.append(time.process_time() - start)
        return result

    return call


if __name__ == "__main__":
    file = Path(sys.argv.pop())
    for name in ("fit", "log_probabilities", "averaged"):
        setattr(TunedLayers, name, counted(getattr(TunedLayers, name)))
    run(detector.main)
    file.write_text(str(sum(spent)))
