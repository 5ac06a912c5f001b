"""What the labels of a table to be scored mean, and how the predictions compare with them."""

import zlib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.readers.cells import read_table
from pipeline.datasets.rows import Row
from pipeline.datasets.tables.table import Table
from pipeline.detector.model import Detector
from pipeline.detector.style import plain_text
from pipeline.errors import UserError
from pipeline.predicting.columns import trained_source
from pipeline.predicting.scoring import Result
from pipeline.statistics.scores import METRICS, all_scores
from pipeline.statistics.significance import interval
from pipeline.wording import counted

FLAGS = ("fake", "real", "ignore")
# A column that only shares its name with training's labels may hold anything. This many of its values are counted.
COUNTED_UNKNOWN = 100
# Rows count as one in the intervals if this many of their first characters have the same words.
COMPARED_CHARACTERS = 500


def with_meanings(source: Source, table: Table, detector: Detector, arguments: Namespace) -> Source:
    """The flags say what each label means, and training says for the rest. Mistaken flags are refused as in `add`."""
    flags = {flag: values for flag in FLAGS if (values := getattr(arguments, flag))}
    if flags and not source.label:
        raise UserError(f"--{next(iter(flags))} needs the column of labels. Name it with --label.")
    if detector.fake is None and (arguments.fake or arguments.real):
        raise UserError(
            f"{arguments.model} has no fake class, so --fake and --real have no use. Leave them out, and label the "
            f"rows with its classes: {', '.join(detector.classes)}."
        )
    trained, given = trained_source(detector), {labels.tidy(value) for values in flags.values() for value in values}
    for flag in FLAGS:
        inherited = flag == "ignore" or (detector.fake is not None and not arguments.fake)
        kept = [value for value in getattr(trained, flag) if inherited and labels.tidy(value) not in given]
        source = source.changed(**{flag: [*kept, *flags.get(flag, [])]})
    if arguments.real and not source.fake:
        source = source.changed(fake=[labels.FAKE])
    if not flags and not arguments.label:
        return source
    counts = Counter(vote for row, _ in read_table(table, source, None) if not row.problem for vote in row.votes)
    if not counts:
        raise UserError(f"No row has a label in {', '.join(map(repr, source.label))}. Check --label, or leave it out.")
    return labels.settle(counts, source, no_fake=not arguments.fake)


class _Judged(NamedTuple):
    truth: int
    predicted: int
    probability: float  # of fake
    group: int  # shared by rows with the same words, which are not independent


class Tally:
    """Compares each prediction with its row's label, and counts the rows that cannot be compared."""

    def __init__(self, detector: Detector, source: Source) -> None:
        self.detector, self.source = detector, source
        self.classes: dict[str, str | None] = {}
        self.unknown: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.judged: list[_Judged] = []

    def _class_of(self, label: str) -> str | None:
        if label not in self.classes:
            name = None if labels.unnamed(Counter([label]), self.source) else labels.to_class(label, self.source)
            self.classes[label] = name if name in self.detector.classes else None
        return self.classes[label]

    def add(self, row: Row, result: Result) -> None:
        if not row.votes or result.columns["error"]:
            return
        heeded = [vote for vote in row.votes if not labels.is_ignored(vote, self.source)]
        if not heeded:
            self.left_out["their label is ignored"] += 1
        elif unknown := next((vote for vote in heeded if not self._class_of(vote)), None):
            self.unknown[unknown if unknown in self.unknown or len(self.unknown) < COUNTED_UNKNOWN else "others"] += 1
        elif not (truth := labels.majority([str(self._class_of(vote)) for vote in heeded])):
            self.left_out["their votes are tied"] += 1
        elif result.learned:
            self.left_out["they are copies of items that the detector learned from"] += 1
        else:
            number = self.detector.classes.index
            group = zlib.crc32((plain_text(row.text[:COMPARED_CHARACTERS]) or row.origin).encode(errors="replace"))
            self.judged.append(_Judged(number(truth), number(result.columns["prediction"]), result.fake_chance, group))

    def summary(self) -> Iterator[str]:
        yield from (f"Left {counted(count, 'row')} out of the scores: {why}." for why, count in self.left_out.items())
        if self.unknown:
            flags = "--ignore" if self.detector.fake is None else "--fake, --real and --ignore"
            yield f"Unknown labels, left out of the scores: {labels.listing(self.unknown)}. See {flags}."
        if not self.judged:
            return
        truth, predicted, probability, groups = (np.array(part) for part in zip(*self.judged, strict=True))
        classes, commonest = self.detector.classes, np.bincount(truth).argmax()
        scores, majority = (all_scores(truth, said, classes) for said in (predicted, np.full_like(truth, commonest)))
        meaning = f", where {', '.join(self.source.fake)} means fake" if self.source.fake else ""
        yield f"On {len(truth):,} labelled rows{meaning}:"
        for name in METRICS:
            low, high = interval(name, truth, predicted[None], groups, len(classes))
            yield (
                f"  {name} {scores[name]:.4f} (95% interval {low:.4f} to {high:.4f}; "
                f"always saying {classes[commonest]!r} scores {majority[name]:.4f})"
            )
        if self.detector.fake in truth:
            from sklearn.metrics import average_precision_score

            yield f"  fake_recall {scores['recall_fake']:.4f}\n  fake_precision {scores['precision_fake']:.4f}"
            yield f"  average_precision {average_precision_score(truth == self.detector.fake, probability):.4f}"
