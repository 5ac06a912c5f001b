"""Says which device computes: once for a command, and once for all the stages of a `dvc repro`."""

import os
import sys
from functools import cache

from pipeline import layout

LAST_SAID = "device.txt"


@cache
def announce(choice: str) -> None:
    if run := _dvc_run():
        record, said = layout.work() / LAST_SAID, f"{run} {choice}\n"
        if record.is_file() and record.read_text() == said:
            return
        record.parent.mkdir(parents=True, exist_ok=True)
        # A colleague's file in a shared folder can be replaced where it cannot be written.
        record.unlink(missing_ok=True)
        record.write_text(said)
    print(f"Computing on {choice}.", file=sys.stderr, flush=True)


def _dvc_run() -> str | None:
    """Names the process that runs the stages, if this is one of them."""
    import psutil

    if "DVC_STAGE" not in os.environ:
        return None
    # DVC starts a stage through a shell, which may or may not stay between them.
    runners = (parent for parent in psutil.Process().parents() if not parent.name().endswith("sh"))
    return next((f"{runner.pid} {runner.create_time():.0f}" for runner in runners), None)
