"""What every stage does first and last."""

import sys
from collections.abc import Callable

from pipeline import config
from pipeline.errors import without_traceback


def run(stage: Callable[..., None]) -> None:
    """Calls the stage with the parameters, and then the words of its command line."""
    with without_traceback():
        stage(config.load(), *sys.argv[1:])
