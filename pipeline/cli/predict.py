"""veriview predict: scores a table, a chunk at a time."""

import heapq
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.cli.predict_flags import source_for
from pipeline.cli.writers import WRITERS, write_csv
from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.cells import open_table, read_table
from pipeline.datasets.tables.table import Table
from pipeline.detector.model import Detector
from pipeline.detector.scoring import CHUNK, result_columns, score_rows, unique_names
from pipeline.errors import UserError
from pipeline.progress import progress
from pipeline.store.atomic import replacing
from pipeline.studies.scores import all_scores


def run(arguments: Namespace) -> None:
    output: Path | None = arguments.output
    _check(arguments)
    detector = Detector.load(arguments.model)
    if arguments.top and detector.fake is None:
        raise UserError(f"--top ranks by the probability of fake, and {arguments.model} has no such class.")
    source = source_for(detector, arguments)
    scorer = _Scorer(detector, source, open_table(arguments.file, source), arguments)
    added = result_columns(detector, arguments.explain)
    schema = dict(zip(unique_names(scorer.table.columns, list(added)), _types(scorer.table), strict=True)) | added
    if output:
        with replacing(output) as draft:
            WRITERS[output.suffix.lower()](draft, schema, scorer.rows())
    else:
        write_csv(None, schema, scorer.rows())
    print("\n".join(scorer.summary()), file=sys.stdout if output else sys.stderr)


def _check(arguments: Namespace) -> None:
    if not arguments.file.is_file():
        raise UserError(f"There is no file {arguments.file}. Check the path.")
    if arguments.top is not None and arguments.top < 1:
        raise UserError(f"--top is {arguments.top}. Give a number of rows, from 1.")
    for folder in arguments.images:
        if not folder.is_dir():
            raise UserError(f"--images names {folder}, which is not a folder.")
    if output := arguments.output:
        if output.suffix.lower() not in WRITERS:
            raise UserError(f"{output} has no known format. End its name in one of {', '.join(WRITERS)}.")
        if output.exists() and output.samefile(arguments.file):
            raise UserError(f"{output} is the input. Give the output another name.")
        if output.exists() and not arguments.overwrite:
            raise UserError(f"{output} exists. Choose another name, or add --overwrite.")


def _types(table: Table) -> list[Any]:
    if table.path.suffix.lower() != ".parquet":
        return [str] * len(table.columns)
    from pyarrow import parquet

    return parquet.read_schema(table.path).types


class _Scorer:
    def __init__(self, detector: Detector, source: Source, table: Table, arguments: Namespace) -> None:
        self.detector, self.source, self.table, self.arguments = detector, source, table, arguments
        self.counts: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()
        self.judged: list[tuple[int, int, float]] = []  # the truth, the prediction and the probability of fake

    def _scored(self, explained: bool) -> Iterator[tuple[Any, list[Any], dict[str, Any]]]:
        finder = ImageFinder(self.arguments.images or [self.table.path.parent]) if self.detector.reads_images else None
        rows = read_table(self.table, self.source, finder)
        with progress("Scoring", self.table.estimated_rows(), "row") as bar:
            while chunk := list(islice(rows, 8 if explained else CHUNK)):
                results = score_rows(self.detector, [row for row, _ in chunk], explained)
                for (row, cells), result in zip(chunk, results, strict=True):
                    self._count(next(iter(row.votes), None), result)
                    yield row, cells, result
                bar.update(len(chunk))

    def rows(self) -> Iterator[list[Any]]:
        top, explained = self.arguments.top, self.arguments.explain
        if not top:
            yield from ([*cells, *result.values()] for _, cells, result in self._scored(explained))
            return
        usable = (entry for entry in self._scored(explained=False) if not entry[2]["error"])
        for row, cells, result in heapq.nlargest(top, usable, key=lambda entry: entry[2]["probability"]):
            yield [*cells, *(score_rows(self.detector, [row], True)[0] if explained else result).values()]

    def _count(self, label: str | None, result: dict[str, Any]) -> None:
        classes = self.detector.classes
        self.counts.update(["rows", *(key for key in ("error", "note") if result[key])])
        if label and not result["error"]:
            named = self.arguments.fake or label not in classes
            if (truth := labels.to_class(label, self.source) if named else label) in classes:
                self.judged.append(
                    (classes.index(str(truth)), classes.index(result["prediction"]), result.get("probability", 0))
                )
            else:
                self.unknown[label if len(self.unknown) < 100 else "others"] += 1

    def summary(self) -> Iterator[str]:
        counts, classes = self.counts, self.detector.classes
        yield f"Scored {counts['rows'] - counts['error']:,} of {counts['rows']:,} rows."
        yield from (f"{counts[key]:,} rows have something in `{key}`." for key in ("error", "note") if counts[key])
        if self.unknown:
            yield f"Unknown labels, left out of the scores: {labels.listing(self.unknown)}. See --fake and --real."
        if self.judged:
            truth, predicted, probability = (np.array(part) for part in zip(*self.judged, strict=True))
            scores = all_scores(truth, predicted, classes)
            meaning = f", where {', '.join(self.source.fake)} means fake" if self.source.fake else ""
            yield f"On {len(truth):,} labelled rows{meaning}:"
            yield f"  accuracy {scores['accuracy']:.4f}\n  macro_f1 {scores['macro_f1']:.4f}"
            if self.detector.fake in truth:
                from sklearn.metrics import average_precision_score

                yield f"  fake_recall {scores['recall_fake']:.4f}\n  fake_precision {scores['precision_fake']:.4f}"
                yield f"  average_precision {average_precision_score(truth == self.detector.fake, probability):.4f}"
