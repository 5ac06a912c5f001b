"""Labels as people type them, and which of them mean fake."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from pipeline.config import Source
from pipeline.datasets import limits
from pipeline.errors import UserError

FAKE, REAL = "fake", "real"
BLANKS = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null"}
# Spreadsheets turn one into the other.
BOOLEANS = {"false": "0", "true": "1"}


def tidy(label: str) -> str | None:
    """The label without differences of case, spacing or the way a number is written. None if it is blank."""
    label = " ".join(label.casefold().split())
    if re.fullmatch(r"'?[-+]?\d{1,15}([.,]\d{1,18})?(e[-+]?\d{1,2})?", label):
        number = float(label.lstrip("'").replace(",", "."))
        label = str(int(number)) if number.is_integer() else str(number)
    return None if label in BLANKS else label


def _same(label: str) -> str:
    label = tidy(label) or ""
    return BOOLEANS.get(label, label)


def to_class(label: str, source: Source) -> str | None:
    """The class of a tidy label, or None for a value that the source does not know."""
    if not source.fake:
        return label
    if _same(label) in map(_same, [FAKE, *source.fake]):
        return FAKE
    return REAL if not source.real or _same(label) in map(_same, [REAL, *source.real]) else None


def listing(counts: Counter[str]) -> str:
    shown = ", ".join(f"{label[:40]!r} ({count})" for label, count in counts.most_common(12))
    return shown + (", ..." if len(counts) > 12 else "")


def require_few(counts: Counter[str]) -> None:
    if len(counts) > limits.CLASSES:
        raise UserError(
            f"The label column has {len(counts):,} different values, and the limit is {limits.CLASSES}. "
            f"Is --label the right column? It holds {listing(counts)}"
        )


def settle(counts: Counter[str], fake: Sequence[str], real: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values that mean fake and real, given the user's flags. Both are empty if no class is fake."""
    require_few(counts)
    kinds = {_same(label) for label in counts}
    if not fake and FAKE in kinds and (len(kinds) == 2 or real):
        fake = [FAKE]
    if not fake:
        typo = [label for label in get_close_matches(FAKE, counts, cutoff=0.7) if label != FAKE]
        numbered = len(kinds) == 2 and all(kind.lstrip("-").isdecimal() for kind in kinds)
        if numbered or (FAKE in kinds and (typo or kinds & {"0", "1"})):
            raise UserError(
                f"The labels are {listing(counts)}. Say which mean fake, as in --fake {min(counts)[:40]!r}; "
                "datasets disagree, so this is never guessed. If no class is fake, add --no-fake."
            )
        return [], []
    if not kinds & set(map(_same, fake)):
        raise UserError(f"No row is labelled {' or '.join(map(repr, fake))}. The labels are {listing(counts)}.")
    others = sorted(label for label in counts if _same(label) not in map(_same, [FAKE, *fake]))
    meanings = set(map(_same, others))
    # Once one of 0 and 1 is known to be fake, the other and the word "real" are one class.
    if {"0", "1"} & set(map(_same, fake)) and {"0", "1"} & meanings:
        meanings.discard(REAL)
    if not real and len(meanings) > 1:
        raise UserError(
            f"Several labels are not named as fake: {listing(Counter({label: counts[label] for label in others}))}. "
            "Name each with --fake or --real, or blank those that should be left out."
        )
    return list(fake), list(real or others)
