"""What every stage does first and last."""

import os
import shutil
import sys
from collections.abc import Callable

from pipeline import config, layout
from pipeline.errors import UserError, reason, without_traceback
from pipeline.store.claims import claiming

NEARLY_FULL = 20 * 2**20


def run(stage: Callable[..., None]) -> None:
    """Calls the stage with the parameters, and then the words of its command line."""
    with without_traceback():
        try:
            with claiming(layout.work(), os.environ.get("DVC_STAGE", "")):
                stage(config.load(), *sys.argv[1:])
        except Exception as error:
            # Each library has its own way to fail on a full disk, and few of them name it.
            if shutil.disk_usage(".").free > NEARLY_FULL:
                raise
            advice = "Free some space and run again: finished work is kept"
            raise UserError(f"The disk is full ({reason(error)}). {advice}.") from None
