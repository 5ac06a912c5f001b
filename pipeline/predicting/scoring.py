"""Scores rows as a reader yields them. A row that cannot be scored says why, and holds up no other."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.datasets import limits
from pipeline.datasets.audit import EMPTY
from pipeline.datasets.rows import Row
from pipeline.detector.explaining import explain
from pipeline.detector.memory import COPY, Seen
from pipeline.detector.model import Assessment, Detector
from pipeline.errors import UserError
from pipeline.items.columns import ABSENT
from pipeline.items.images import ImageSource, decode
from pipeline.items.items import Images, Items
from pipeline.views.cleaning import URL

# Rows scored at once. It bounds memory, and has no effect on a row's result.
CHUNK = 2048
# How many of a row's images are held decoded for the backbones, which by default read no more.
KEPT_DECODED = 4
SEEN_COLUMNS = {"seen_id": str, "seen_label": str, "seen_similarity": float}
UNREAD = "the detector knows no word of this text"
# What was cut, by what the view reads.
CUT = {"text": "the text was", "images": "the list of images was", "post": "the post was"}


@dataclass
class Result:
    columns: dict[str, Any]  # those of `result_columns`
    learned: bool = False  # whether the item is a copy of one that the detector learned from
    settled: bool = False  # whether a cascade's cheap members answered alone
    margin: float = math.inf  # the least change in log-odds that would change the prediction
    fake_chance: float = 0  # the probability, not rounded


def _probability_columns(detector: Detector) -> dict[str, int]:
    if detector.fake is not None:
        return {"probability": detector.fake}
    return {f"probability_{name}": number for number, name in enumerate(detector.classes)}


def result_columns(detector: Detector, explained: bool = False) -> dict[str, type]:
    texts = ["note", "error", *(["views", "words"] if explained else [])]
    probabilities = dict.fromkeys(_probability_columns(detector), float)
    return {"prediction": str} | probabilities | dict.fromkeys(texts, str) | SEEN_COLUMNS | {"unfamiliar": bool}


def unique_names(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The input's column names, moved aside where they repeat or where a result needs them."""
    used, found = set(taken), []
    for name in names:
        while name in used:
            name = f"{name}_input"
        used.add(name)
        found.append(name)
    return found


def usable_images(detector: Detector, row: Row) -> tuple[list[ImageSource], list[str]]:
    """The row's readable images, and what is wrong with the others."""
    if not detector.reads_images:
        return [], []
    good: dict[Path | bytes, ImageSource] = {}
    problems = []
    for name, image in row.images.items():
        try:
            if image is None:
                raise UserError("not found")
            opened = decode(image)
            good.setdefault(opened.source, opened if len(good) < KEPT_DECODED else opened.source)
        except UserError as error:
            problems.append(f"image {name[:80]} is {error}")
    return list(good.values()), problems


def items_of(detector: Detector, rows: Sequence[Row], images: Sequence[Images]) -> Items:
    columns = {name: [row.columns.get(name, ABSENT) for row in rows] for name in detector.columns}
    return detector.as_prepared(Items([row.text for row in rows], images, columns))


def score_rows(detector: Detector, rows: Sequence[Row], explained: bool = False) -> list[Result]:
    blank = dict.fromkeys(result_columns(detector, explained))
    results = [Result(blank.copy()) for _ in rows]
    scored, usable, images, image_problems = [], [], [], []
    for row, result in zip(rows, results, strict=True):
        readable, problems = usable_images(detector, row)
        if len(row.text) > limits.FIELD_CHARACTERS:
            result.columns["error"] = f"the text is over {limits.FIELD_CHARACTERS:,} characters"
        elif row.problem or not (row.text or readable):
            result.columns["error"] = row.problem or (EMPTY if detector.reads_images else "no text")
        else:
            scored.append(result)
            usable.append(row)
            images.append(readable)
            image_problems.append(problems)
    items = items_of(detector, usable, images)
    found, names = detector.assess(items), _probability_columns(detector)
    called, margins = detector.decide(found.probabilities), detector.rule.margins(found.probabilities)
    for item, result in enumerate(scored):
        if found.unfamiliar is not None:
            result.columns["unfamiliar"] = bool(found.unfamiliar[item])
        if not (found.read_text[item] or found.read_image[item]):
            result.columns["error"] = "; ".join([UNREAD, *image_problems[item]])
            continue
        result.columns["prediction"] = detector.classes[called[item]]
        result.settled, result.margin = bool(found.settled[item]), float(margins[item])
        if detector.fake is not None:
            result.fake_chance = float(found.probabilities[item, detector.fake])
        result.columns |= {name: round(float(found.probabilities[item, number]), 6) for name, number in names.items()}
        notes = _notes(detector, found, items, item, image_problems[item])
        result.columns["note"] = "; ".join(notes) or None
        if explained:
            result.columns |= explain(detector, items.take([item])).columns()
    if detector.memory:
        for result, seen in zip(scored, detector.memory.recall(items), strict=True):
            if seen:
                _name_seen(result, seen, detector.classes)
    return results


def _notes(detector: Detector, found: Assessment, items: Items, item: int, image_problems: list[str]) -> list[str]:
    """What part of the item had no part in its score."""
    notes, text = [], items.texts[item]
    for name in found.cut_by[item]:
        notes.append(f"{CUT[detector.views[name].column]} cut short for {name}")
    if found.read_text[item] and _is_mostly_foreign(text, detector.alphabet):
        notes.append("most of the text is in a script that the detector did not learn from")
    if not found.read_text[item]:
        notes += [*image_problems, f"{UNREAD if text else 'no text'}: scored from the image alone"]
    elif items.images[item] and found.settled[item]:
        notes += [*image_problems, "the text settled it: scored from the text alone"]
    elif detector.reads_images and not found.read_image[item]:
        notes.append(f"{'; '.join(image_problems) or 'no image'}: scored from the text alone")
    else:
        notes += image_problems
    if cells := found.untaught[item]:
        notes.append(f"{', '.join(f'column {cell}' for cell in cells)}: scored without the columns")
    return notes


def _is_mostly_foreign(text: str, alphabet: frozenset[str]) -> bool:
    """A link or a number gets such a text a verdict, though little of it was read."""
    if not alphabet or text.isascii():
        return False
    letters = Counter(filter(str.isalpha, URL.sub("", text).lower()))
    return 2 * sum(letters[letter] for letter in letters.keys() - alphabet) > letters.total()


def _name_seen(result: Result, seen: Seen, classes: list[str]) -> None:
    result.columns |= zip(SEEN_COLUMNS, (seen.id, classes[seen.label], seen.similarity), strict=True)
    result.learned = seen.learned and seen.similarity >= COPY
