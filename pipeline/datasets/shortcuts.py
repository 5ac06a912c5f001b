"""Trivial rules that nearly give the label. A model that finds one has learned the dataset, not the task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binom

from pipeline.items.words import words

# The balanced accuracy at which a rule is an alarm, and the fewest items that can raise one.
ALARMING, LEAST_ITEMS = 0.9, 20
PURITY, CHANCE = 0.95, 1e-6
LOOKED_FOR = (
    "The audit looked for one word, a length, a missing text or image, a habit of style (case, punctuation, "
    "digits, links) or a --column that nearly gives the label."
)
# Style shows in a text's opening, so only this many characters are measured.
OPENING = 2000

Rule = dict[str, Any]


def _share_of_characters(pattern: str) -> pl.Expr:
    return (_TEXT.str.count_matches(pattern) / _TEXT.str.len_chars()).fill_nan(0)


def _share_of_capitalised_words(text: pl.Expr) -> pl.Expr:
    """After the first word, which most styles capitalise."""
    return (text.str.count_matches(r" \p{Lu}") / text.str.count_matches(" ", literal=True)).fill_nan(0)


# Where a title is joined to its body, the title is the first line.
_TEXT, _FIRST_LINE = pl.col("text"), pl.col("text").str.splitn("\n", 2).struct[0]
# Each habit of style: its measure, and the words for a value above a cut-off.
STYLES = {
    "capitals": (_share_of_characters(r"\p{Lu}"), "are more than {:.1%} capitals"),
    "title case": (_share_of_capitalised_words(_FIRST_LINE), "capitalise more than {:.0%} of their first line's words"),
    "first letter": (_TEXT.str.contains(r"^\p{Lu}"), "begin with a capital"),
    "last mark": (_TEXT.str.contains(r"\p{P}$"), "end in a punctuation mark"),
    "punctuation": (_share_of_characters(r"\p{P}"), "are more than {:.1%} punctuation"),
    "digits": (_share_of_characters(r"\d"), "are more than {:.1%} digits"),
    "links": (_TEXT.str.contains(r"https?://|www\."), "hold a link"),
}


def find_shortcuts(rows: pl.DataFrame, targets: list[str]) -> list[Rule]:
    """`rows` holds text, has_image and the targets, for every labelled row, empty ones included."""
    # The end is kept too, for its last mark.
    opening = (
        pl.when(_TEXT.str.len_chars() > OPENING).then(_TEXT.str.head(OPENING) + _TEXT.str.tail(1)).otherwise(_TEXT)
    )
    styles = rows.select(text=opening).select(**{name: measure for name, (measure, _) in STYLES.items()})
    found = []
    for target in targets:
        labelled = rows.select("text", "has_image", label=target)
        sizes = {label: size for label, size in labelled["label"].value_counts().sort("label").iter_rows()}  # noqa: C416
        judged = {label: size for label, size in sizes.items() if LEAST_ITEMS <= size <= len(rows) - LEAST_ITEMS}
        tokens = list(_tokens(labelled, judged))
        # A word such as "(Reuters)" brings its capital and its marks along, and they are no further finding.
        unexplained = {label: size for label, size in judged.items() if all(rule["label"] != label for rule in tokens)}
        rules = [
            *tokens,
            *_lengths(labelled, judged),
            *_styles(labelled, unexplained, styles),
            *_marks(labelled.with_columns(text=opening), unexplained),
            *_missing(labelled, sizes),
        ]
        found += [{"target": target} | rule for rule in rules]
    return found


def unquoted_summary(rule: Rule) -> str:
    """A shortcut's summary for places that must hold nothing of an item's text."""
    if rule["kind"] == "column":
        return f"The column {rule['column']!r} gives the label away."
    clues = {"token": "One word", "length": "The length", "missing": "A missing text or image"}
    clue = f"A habit of style ({rule['style']})" if rule["kind"] == "style" else clues[rule["kind"]]
    return f"{clue} is a strong sign of the label {rule['label']}."


def _telling_tokens(
    rows: pl.DataFrame, sizes: dict[str, int], tokenise: Callable[[pl.Series], pl.Series], noun: str
) -> Iterator[Rule]:
    """For each class, up to three tokens whose presence nearly gives it."""
    parts = [
        part.with_columns(token=tokenise(part["text"]).list.unique())
        .select("label", "token")
        .explode("token")
        .group_by("label", "token")
        .len()
        for part in rows.iter_slices(5000)
    ]
    counts = pl.concat(parts).drop_nulls().group_by("label", "token").agg(inside=pl.col("len").sum())
    counts = counts.with_columns(outside=pl.col("inside").sum().over("token") - pl.col("inside"))
    for label, size in sizes.items():
        rest = len(rows) - size
        strength = (pl.col("inside") / size + 1 - pl.col("outside") / rest) / 2
        strong = counts.filter(label=label).with_columns(strength=strength).filter(strength >= ALARMING)
        for rule in strong.sort("strength", "token", descending=[True, False]).head(3).iter_rows(named=True):
            yield {
                "label": label,
                "token": rule["token"],
                "strength": round(rule["strength"], 3),
                "summary": f"The {noun} {rule['token']!r} is in {rule['inside']:,} of {size:,} {label} items "
                f"and in {rule['outside']:,} of the other {rest:,}.",
            }


def _tokens(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[Rule]:
    return ({"kind": "token"} | rule for rule in _telling_tokens(rows, sizes, words, "word"))


def _marks(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[Rule]:
    rules = _telling_tokens(rows, sizes, lambda texts: texts.str.extract_all(r"[\p{P}\p{S}]"), "mark")
    return ({"kind": "style", "style": "one mark"} | rule for rule in rules)


@dataclass
class _CutOff:
    value: float
    inside: float  # the share of the class's items that are at or below it
    outside: float  # the same, of the other items

    @property
    def balanced_accuracy(self) -> float:
        return (1 + abs(self.inside - self.outside)) / 2


def _telling_cut_offs(
    values: pl.Series, labels: pl.Series, sizes: dict[str, int], low: bool
) -> Iterator[tuple[str, _CutOff]]:
    """The classes that one cut-off nearly gives. Two classes are one finding, so `low` says which is named."""
    cuts, ranks = np.unique(values.to_numpy(), return_inverse=True)
    for label in sizes:
        is_label = (labels == label).to_numpy()
        inside, outside = (
            np.bincount(ranks[side], minlength=len(cuts)).cumsum() / side.sum() for side in (is_label, ~is_label)
        )
        best = np.abs(inside - outside).argmax()
        cut = _CutOff(cuts[best].item(), float(inside[best]), float(outside[best]))
        if cut.balanced_accuracy >= ALARMING and (labels.n_unique() > 2 or low == (cut.inside > cut.outside)):
            yield label, cut


def _lengths(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[Rule]:
    for label, cut in _telling_cut_offs(rows["text"].str.len_chars(), rows["label"], sizes, low=True):
        yield {
            "kind": "length",
            "label": label,
            "strength": round(cut.balanced_accuracy, 3),
            "summary": f"{cut.inside:.0%} of {label} items have at most {cut.value:,} characters, "
            f"against {cut.outside:.0%} of the others.",
        }


def _styles(rows: pl.DataFrame, sizes: dict[str, int], measures: pl.DataFrame) -> Iterator[Rule]:
    for name, (_, wording) in STYLES.items():
        for label, cut in _telling_cut_offs(measures[name], rows["label"], sizes, low=False):
            yield {
                "kind": "style",
                "style": name,
                "label": label,
                "strength": round(cut.balanced_accuracy, 3),
                "summary": f"{1 - cut.inside:.0%} of {label} items {wording.format(cut.value)}, "
                f"against {1 - cut.outside:.0%} of the others.",
            }


def _missing(rows: pl.DataFrame, sizes: dict[str, int]) -> Iterator[Rule]:
    conditions = {"no text": pl.col("text") == "", "no image": ~pl.col("has_image")}
    for condition, holds in conditions.items():
        labels = rows.filter(holds)["label"]
        for label, size in sizes.items():
            count = int((labels == label).sum())
            unlikely = binom.sf(count - 1, len(labels), size / len(rows)) < CHANCE
            if count >= max(LEAST_ITEMS, PURITY * len(labels)) and unlikely:
                yield {
                    "kind": "missing",
                    "label": label,
                    "strength": round(count / len(labels), 3),
                    "summary": f"{count:,} of the {len(labels):,} rows with {condition} are {label}.",
                }
