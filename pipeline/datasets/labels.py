"""Labels as people type them, and which of them mean fake."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import permutations

from pipeline.config import Source
from pipeline.datasets import limits
from pipeline.errors import UserError
from pipeline.items.classes import FAKE, REAL
from pipeline.items.columns import BLANKS

# Spreadsheets turn one into the other.
BOOLEANS = {"false": "0", "true": "1"}
# A label with one of these is not taken for real just because another label means fake.
DOUBTFUL = re.compile(
    r"fake|fals|hoax|rumou?r|[dm]isinf|mislead|untrue|fabricat|satir|pants|unreliable"
    r"|unverif|unknown|unsure|unclear|unproven|mixed|mixture|^\d+$"
)
NEGATED = re.compile(r"(not|non|no)(\b|_|fake|rumou?r)")
BLANK, IGNORED, TIED = "blank label", "its label is ignored", "its votes are tied"


def tidy(label: str) -> str | None:
    """The label without differences of case, spacing or the way a number is written. None if it is blank."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if re.fullmatch(r"'?[-+]?\d{1,15}([.,]\d{1,18})?(e[-+]?\d{1,2})?", label):
        number = float(label.lstrip("'").replace(",", "."))
        label = str(int(number)) if number.is_integer() else str(number)
    return None if label in BLANKS else label


def _tidied(values: Iterable[str]) -> set[str]:
    return {label for value in values if (label := tidy(value))}


def _as_number(label: str) -> str:
    return BOOLEANS.get(label, label)


def _named(source: Source) -> dict[str, str]:
    """The class of each value that the source spells out."""
    classes = {FAKE: FAKE, REAL: REAL}
    return classes | dict.fromkeys(_tidied(source.real), REAL) | dict.fromkeys(_tidied(source.fake), FAKE)


def is_ignored(label: str, source: Source) -> bool:
    return label in _tidied(source.ignore)


def to_class(label: str, source: Source) -> str | None:
    """The class of a tidy label, or None for a value that the source does not know."""
    if not source.fake:
        return label
    named = _named(source)
    as_numbers = {_as_number(value): name for value, name in named.items()}
    return named.get(label) or as_numbers.get(_as_number(label)) or (None if source.real else REAL)


def unnamed(counts: Counter[str], source: Source) -> Counter[str]:
    """The labels that the source does not spell out. Another file's TRUE need not mean what this one's 1 does."""
    known = _named(source).keys() | _tidied(source.ignore)
    return Counter({label: count for label, count in counts.items() if source.fake and label not in known})


def majority(classes: Sequence[str]) -> str | None:
    """The class with the most votes, or None if two share the lead."""
    (first, most), *rest = Counter(classes).most_common(2)
    return None if rest and rest[0][1] == most else first


def listing(counts: Counter[str]) -> str:
    shown = ", ".join(f"{label[:40]!r} ({count})" for label, count in counts.most_common(12))
    return shown + (", ..." if len(counts) > 12 else "")


def require_few(counts: Counter[str]) -> None:
    if len(counts) > limits.CLASSES:
        raise UserError(
            f"The label column has {len(counts):,} different values, and the limit is {limits.CLASSES}. "
            f"Is --label the right column? It holds {listing(counts)}"
        )


def settle(counts: Counter[str], source: Source, *, no_fake: bool = False) -> Source:
    """The source with every one of these labels named as fake or real, or with none named if no class is fake."""
    _require_one_meaning(source)
    counts = _heeded(counts, source)
    if no_fake:
        return source
    fake = source.fake or _evident_fake(counts, source)
    if not fake:
        return source
    named = source.changed(fake=fake, real=source.real or [REAL])
    if not any(to_class(label, named) == FAKE and _as_number(label) in _kinds(fake) for label in counts):
        raise UserError(f"No row is labelled {' or '.join(map(repr, fake))}. The labels are {listing(counts)}.")
    if not source.real:
        named = named.changed(real=_evident_real(counts, named))
    _require_named(Counter({label: count for label, count in counts.items() if not to_class(label, named)}), named)
    spelled = {name: sorted(label for label in counts if to_class(label, named) == name) for name in (FAKE, REAL)}
    return named.changed(fake=_joined(named.fake, spelled[FAKE]), real=_joined(named.real, spelled[REAL]))


def extend(source: Source, earlier: Counter[str], counts: Counter[str], flags: Source, *, no_fake: bool) -> Source:
    """The source for a dataset that gains rows with these labels. No earlier label changes its meaning."""
    merged = source.changed(
        **{key: _joined(getattr(source, key), getattr(flags, key)) for key in (FAKE, REAL, "ignore")}
    )
    _require_one_meaning(merged)
    for label in earlier:
        if (to_class(label, source), is_ignored(label, source)) != (to_class(label, merged), is_ignored(label, merged)):
            raise UserError(
                f"These flags would change what {label[:40]!r} means in the earlier rows. "
                "Leave them out, or add all the files again with --replace."
            )
    if source.fake and no_fake:
        raise UserError("This dataset has a fake class, so --no-fake has no use. Leave it out.")
    if not source.fake and (flags.fake or flags.real):
        raise UserError("This dataset has no fake class. To give it one, add all the files again with --replace.")
    both = _heeded(earlier + counts, merged)
    _require_named(Counter({label: n for label, n in unnamed(counts, merged).items() if label not in earlier}), merged)
    if not merged.fake and not no_fake:
        _question_typos(both, among=counts.keys() - earlier.keys())
    return merged


def _joined(given: Sequence[str], more: Iterable[str]) -> list[str]:
    return [*given, *(value for value in dict.fromkeys(more) if tidy(value) not in _tidied(given))]


def _kinds(labels: Iterable[str]) -> set[str]:
    return set(map(_as_number, _tidied(labels)))


def _heeded(counts: Counter[str], source: Source) -> Counter[str]:
    ignored = _tidied(source.ignore)
    heeded = Counter({label: count for label, count in counts.items() if label not in ignored})
    require_few(heeded)
    return heeded


def _require_one_meaning(source: Source) -> None:
    flags = {flag: _tidied(getattr(source, flag)) for flag in (FAKE, REAL, "ignore")}
    for first, second in permutations(flags, 2):
        if both := flags[first] & flags[second]:
            raise UserError(
                f"The label {min(both)[:40]!r} cannot be both --{first} and --{second}. To change what it means "
                "in an existing dataset, add all the files again with --replace."
            )


def _require_named(unknown: Counter[str], source: Source) -> None:
    if unknown:
        raise UserError(
            f"These labels are neither fake ({', '.join(source.fake)}) nor real ({', '.join(source.real)}): "
            f"{listing(unknown)}. Name each with --fake or --real, or leave its rows out with --ignore."
        )


def _evident_fake(counts: Counter[str], source: Source) -> list[str]:
    """What means fake where no flag says: the word itself, or nothing."""
    kinds = _kinds(counts)
    if FAKE in kinds and (len(kinds) == 2 or source.real):
        return [FAKE]
    numbered = len(kinds) == 2 and all(kind.lstrip("-").isdecimal() for kind in kinds)
    if numbered or source.real or (FAKE in kinds and kinds & {"0", "1"}):
        raise UserError(
            f"The labels are {listing(counts)}. Say which mean fake, as in --fake {min(counts, default='')[:40]!r}; "
            "datasets disagree, so this is never guessed. If no class is fake, add --no-fake."
        )
    _question_typos(counts, among=counts)
    return []


def _evident_real(counts: Counter[str], source: Source) -> list[str]:
    """What means real where no flag says: all that is not fake, if that is one thing and could be real."""
    others = Counter({label: count for label, count in counts.items() if to_class(label, source) != FAKE})
    kinds, numbered = _kinds(others), all(kind.lstrip("-").isdecimal() for kind in _kinds(source.fake))
    # Once one of 0 and 1 is known to be fake, the other and the word "real" are one class.
    if numbered and kinds & {"0", "1"}:
        kinds.discard(REAL)
    doubtful = [
        label for label in others if (DOUBTFUL.search(label) or _is_typo(label, FAKE)) and not NEGATED.match(label)
    ]
    if len(kinds) > 1 or (doubtful and not numbered):
        raise UserError(
            f"It is not clear that these labels mean real: {listing(others)}. Name each with --fake or --real, "
            "or leave its rows out with --ignore."
        )
    return sorted(others) or [REAL]


def _is_typo(label: str, meant: str) -> bool:
    """Whether they differ only in punctuation, or by one slip of a letter in a word."""
    first, second = ("".join(filter(str.isalnum, spelling)) for spelling in (label, meant))
    if label == meant or not (first + second).isalpha() or len(second) < 4:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return max(len(first), len(second)) - shared <= 1


def _question_typos(counts: Counter[str], among: Iterable[str]) -> None:
    """Two classes may be spelled alike, so the odd spelling must be rare, or be next to `fake` or `real`."""
    for label in sorted(set(among) & counts.keys() - {FAKE, REAL}):
        for meant in counts:
            if (meant in (FAKE, REAL) or 4 * counts[label] <= counts[meant]) and _is_typo(label, meant):
                raise UserError(
                    f"The labels are {listing(counts)}. Is {label[:40]!r} a typo of {meant[:40]!r}? Correct it, "
                    "or name each label with --fake, --real or --ignore. To keep them all as classes, add --no-fake."
                )
