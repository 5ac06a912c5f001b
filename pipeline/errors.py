"""Errors that the user can mend. They are shown as one message, with no traceback."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """Names what is wrong and what to do about it."""


def choices(name: str, allowed: Iterable[str]) -> str:
    """A sentence that lists what is allowed in place of `name`, the likeliest first."""
    allowed = list(allowed)
    close = get_close_matches(name, allowed, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(allowed)}."


def reason(error: BaseException) -> str:
    """A library's exception as one line."""
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}, and this needs it. Install it, or see docs/installing.md.")
    except KeyboardInterrupt:
        sys.exit(130)
