"""What the scoring thread does with a batch. It never raises, as the batch holds other clients' items."""

import logging
import traceback

from pipeline.datasets.rows import Row
from pipeline.detector.model import Detector
from pipeline.errors import UserError
from pipeline.items.images import decode
from pipeline.predicting.scoring import Result, result_columns, score_rows

FAILED = "the service failed on this item"
log = logging.getLogger("uvicorn.error")


def score_batch(detector: Detector, rows: list[Row], explained: bool) -> list[Result]:
    try:
        for row in rows:
            row.problem = row.problem or _decode_images(row)
        return score_rows(detector, rows, explained)
    except Exception as error:
        if middle := len(rows) // 2:
            return score_batch(detector, rows[:middle], explained) + score_batch(detector, rows[middle:], explained)
        # Not the message, which may quote the item.
        log.error("%s while scoring:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return [Result(dict.fromkeys(result_columns(detector, explained)) | {"error": FAILED}) for _ in rows]


def _decode_images(row: Row) -> str | None:
    """Says what is wrong with a bad one. `predict` only notes that, but a client can mend it and ask again."""
    for name, image in row.images.items():
        try:
            row.images[name] = decode(image)
        except UserError as error:
            return f"image {name} is {error}"
    return None
