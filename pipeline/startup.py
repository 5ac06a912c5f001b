"""For processes that are ours alone: a stage, or the `veriview` command."""

import atexit
import gc


def start_and_stop_quickly() -> None:
    """Importing torch and transformers makes a million lasting objects. Searching them for garbage, again and
    again and once more on the way out, took a quarter of a short run."""
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
