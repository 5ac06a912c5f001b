"""Progress bars with the time remaining."""

import sys

from tqdm import tqdm


def progress(title: str, total: int | None, unit: str = "step") -> tqdm:
    """A bar that stays hidden for short work, and writes seldom when its output is a log."""
    pause = 1 if sys.stderr.isatty() else 20
    return tqdm(desc=title, total=total, unit=unit, delay=pause, mininterval=pause, smoothing=0.05)
