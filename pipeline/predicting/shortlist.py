"""The few rows of a large file that are most worth a person's time, with one row for each set of copies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from pipeline.datasets.rows import Row
from pipeline.detector.memory import first_copies
from pipeline.items.items import Items
from pipeline.predicting.scoring import CHUNK, Result

# A later row can show that two kept ones are copies, so this many times the wanted number is kept until the end.
SPARE = 2


@dataclass
class Scored:
    row: Row
    cells: list[Any]
    result: Result


def likeliest_fakes(scored: Iterable[Scored], count: int) -> list[Scored]:
    return _first(((-entry.result.fake_chance, entry) for entry in scored if not entry.result.columns["error"]), count)


def worth_labelling(scored: Iterable[Scored], count: int) -> list[Scored]:
    """The rows nearest to getting another prediction, of those that copy or retell no labelled item."""
    new = (entry for entry in scored if not (entry.result.columns["error"] or entry.result.columns["seen_id"]))
    return _first(((entry.result.margin, entry) for entry in new), count)


def _first(keyed: Iterator[tuple[float, Scored]], count: int) -> list[Scored]:
    """Those with the lowest keys. Of equals, the earlier comes first."""
    kept: list[tuple[float, Scored]] = []
    room = SPARE * count
    contenders = (pair for pair in keyed if len(kept) < room or pair[0] < kept[-1][0])
    while chunk := list(islice(contenders, max(CHUNK, room))):
        ranked = sorted([*kept, *chunk], key=lambda pair: pair[0])
        firsts = first_copies(_contents([entry.row for _, entry in ranked]))
        kept = [ranked[position] for position in np.unique(firsts)[:room]]
    return [entry for _, entry in kept[:count]]


def count_copies(kept: Sequence[Row], rows: Iterable[Row]) -> list[int]:
    """How many of `rows` each kept one stands for, itself included."""
    counts, usable = np.zeros(len(kept), dtype=int), (row for row in rows if not row.problem)
    while kept and (chunk := list(islice(usable, max(CHUNK, len(kept))))):
        firsts = first_copies(_contents([*kept, *chunk]))[len(kept) :]
        counts += np.bincount(firsts[firsts < len(kept)], minlength=len(kept))
    return np.maximum(counts, 1).tolist()


def _contents(rows: Sequence[Row]) -> Items:
    return Items([row.text for row in rows], [list(filter(None, row.images.values())) for row in rows])
