"""Lets a command clean up when it is told to stop, and finish a step that must not be left half done."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOPS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


@contextmanager
def _handling(handler: Callable[[int, Any], None]) -> Iterator[None]:
    # One that is ignored, as under nohup, stays so.
    before = {stop: signal.signal(stop, handler) for stop in STOPS if signal.getsignal(stop) != signal.SIG_IGN}
    try:
        yield
    finally:
        for stop, previous in before.items():
            signal.signal(stop, previous)


@contextmanager
def unwinding() -> Iterator[None]:
    """A signal to stop runs the `finally` blocks on its way out."""
    with _handling(lambda number, _: sys.exit(128 + number)):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal to stop takes effect when the block ends."""
    received: list[int] = []
    try:
        with _handling(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
