"""Tries a download again after a fault that may pass."""

import time
from collections.abc import Callable

# Seconds to wait before each further try.
PAUSES = (0.5, 2)
# The time-out and the rate limit. No other refusal of a request changes with waiting.
PASSING_REFUSALS = (408, 429)


def retried[T](download: Callable[[], T]) -> T:
    for pause in PAUSES:
        try:
            return download()
        except Exception as error:  # each HTTP library has a family of its own
            status = getattr(getattr(error, "response", None), "status_code", 0)
            if 400 <= status < 500 and status not in PASSING_REFUSALS:
                raise
        time.sleep(pause)
    return download()
