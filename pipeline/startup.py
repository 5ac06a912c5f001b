"""For processes that are ours alone: a stage, a worker, or the `veriview` command."""

import atexit
import gc
import os
import sys


def start_and_stop_quickly() -> None:
    """Importing torch and transformers makes a million lasting objects. Searching them for garbage, again and
    again and once more on the way out, took a quarter of a short run."""
    gc.set_threshold(10_000, 10, 100)
    atexit.register(_leave_uncollected)
    need_no_compiler()


def _leave_uncollected() -> None:
    """Triton, which torch imports, then lists its objects as leaks on standard error. All else has been said by now."""
    gc.freeze()
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def need_no_compiler() -> None:
    """On a GPU, torch sends some products to Triton, which fails where gcc or Python's headers are missing. It
    reads this when it is imported."""
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
