"""Scores rows as a reader yields them. A row that cannot be scored says why, and holds up no other."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.datasets import limits
from pipeline.datasets.audit import EMPTY
from pipeline.datasets.images import open_image
from pipeline.datasets.readers.isot import without_dateline
from pipeline.datasets.rows import Row
from pipeline.detector.explaining import explain
from pipeline.detector.model import Detector
from pipeline.errors import UserError

# Rows scored at once. It bounds memory, and has no effect on a row's result.
CHUNK = 2048


def _probability_columns(detector: Detector) -> dict[str, int]:
    if detector.fake is not None:
        return {"probability": detector.fake}
    return {f"probability_{name}": number for number, name in enumerate(detector.classes)}


def result_columns(detector: Detector, explained: bool = False) -> dict[str, type]:
    texts = ["note", "error", *(["views", "words"] if explained else [])]
    return {"prediction": str} | dict.fromkeys(_probability_columns(detector), float) | dict.fromkeys(texts, str)


def unique_names(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The input's column names, moved aside where they repeat or where a result needs them."""
    used, found = set(taken), []
    for name in names:
        while name in used:
            name = f"{name}_input"
        used.add(name)
        found.append(name)
    return found


def usable_images(detector: Detector, row: Row) -> tuple[list[Path], str | None]:
    """The row's readable images, and a note if any is lacking."""
    if not detector.reads_images:
        return [], None
    good, problems = [], []
    for name, path in row.images.items():
        try:
            if path is None:
                raise UserError("not found")
            open_image(path)
            good.append(path)
        except UserError as error:
            problems.append(f"image {name[:80]} is {error}")
    if not good:
        return [], f"{'; '.join(problems) or 'no image'}: scored from the text alone"
    return list(dict.fromkeys(good)), "; ".join(problems) or None


def model_text(detector: Detector, text: str) -> str:
    return without_dateline(text) if detector.reading.get("without_dateline") else text


def score_rows(detector: Detector, rows: Sequence[Row], explained: bool = False) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = [dict.fromkeys(result_columns(detector, explained)) for _ in rows]
    scored, texts, images = [], [], []
    for row, result in zip(rows, results, strict=True):
        own, note = usable_images(detector, row)
        if len(row.text) > limits.FIELD_CHARACTERS:
            result["error"] = f"the text is over {limits.FIELD_CHARACTERS:,} characters"
        elif row.problem or not (row.text or own):
            result["error"] = row.problem or (EMPTY if detector.reads_images else "no text")
        else:
            result["note"] = note
            scored.append(result)
            texts.append(model_text(detector, row.text))
            images.append(own)
    probabilities = detector.probabilities(texts, images)
    names = _probability_columns(detector)
    for item, (result, called) in enumerate(zip(scored, detector.decide(probabilities), strict=True)):
        result["prediction"] = detector.classes[called]
        result |= {name: round(float(probabilities[item, number]), 6) for name, number in names.items()}
        if explained:
            result |= explain(detector, texts[item], images[item]).columns()
    return results
