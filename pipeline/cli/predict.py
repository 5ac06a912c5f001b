"""veriview predict: scores a table, a chunk at a time."""

import heapq
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.cli.predict_flags import idle_flags, source_for
from pipeline.cli.predict_labels import Tally, with_meanings
from pipeline.cli.writers import WRITERS, Schema, write_csv, write_parquet
from pipeline.config import Source
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers.cells import open_table, read_table
from pipeline.datasets.rows import Row
from pipeline.datasets.tables.table import Table
from pipeline.datasets.tables.typed_cells import arrow_type
from pipeline.detector.model import Detector
from pipeline.detector.saving import load_detector
from pipeline.errors import UserError
from pipeline.predicting.columns import absent_columns
from pipeline.predicting.scoring import CHUNK, Result, result_columns, score_rows, unique_names
from pipeline.progress import progress
from pipeline.store.atomic import replacing

NO_MEMORY = (
    "The seen_ columns are blank, and copies of training items are not left out of any score: this detector was "
    "made in format 1, which kept no memory of its items. Train it again to get one."
)


def run(arguments: Namespace) -> None:
    output: Path | None = arguments.output
    _check(arguments)
    detector = load_detector(arguments.model, arguments.device)
    if arguments.top and detector.fake is None:
        raise UserError(f"--top ranks by the probability of fake, and {arguments.model} has no such class.")
    source = source_for(detector, arguments)
    table = open_table(arguments.file, source)
    if table.is_garbled:
        raise UserError(
            f"{arguments.file} is not UTF-8, nor in the usual older encoding for this detector's language. Give its "
            "encoding, as in --encoding cp1251, or save it as UTF-8."
        )
    scorer = _Scorer(detector, with_meanings(source, table, detector, arguments), table, arguments)
    write = WRITERS[output.suffix.lower()] if output else write_csv
    schema = _schema(table, result_columns(detector, arguments.explain), typed=write is write_parquet)
    if output:
        with replacing(output) as draft:
            write(draft, schema, scorer.rows())
    else:
        write(None, schema, scorer.rows())
    lines = [
        *table.notes,
        *absent_columns(detector, source),
        *idle_flags(detector, source, arguments),
        *scorer.summary(),
    ]
    print("\n".join(lines), file=sys.stdout if output else sys.stderr)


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


def _schema(table: Table, added: dict[str, type], *, typed: bool) -> Schema:
    names = unique_names(table.columns, list(added))
    if not typed:
        return dict.fromkeys([*names, *added])
    if table.schema is not None:
        types = table.schema.types
    else:
        rows = [row.cells for row in table]
        types = [arrow_type([cells[position] for cells in rows]) for position in range(len(names))]
    results = {name: "float64" if kind is float else "string" for name, kind in added.items()}
    return dict(zip(names, types, strict=True)) | results


class _Scorer:
    def __init__(self, detector: Detector, source: Source, table: Table, arguments: Namespace) -> None:
        self.detector, self.source, self.table, self.arguments = detector, source, table, arguments
        self.counts: Counter[str] = Counter()
        self.tally = Tally(detector, source)

    def _scored(self, explained: bool) -> Iterator[tuple[Row, list[Any], dict[str, Any]]]:
        finder = ImageFinder(self.arguments.images or [self.table.path.parent]) if self.detector.reads_images else None
        rows = read_table(self.table, self.source, finder)
        with progress("Scoring", self.table.estimated_rows(), "row") as bar:
            while chunk := list(islice(rows, 8 if explained else CHUNK)):
                results = score_rows(self.detector, [row for row, _ in chunk], explained)
                for (row, cells), result in zip(chunk, results, strict=True):
                    self._count(row, result)
                    yield row, cells, result.columns
                bar.update(len(chunk))

    def rows(self) -> Iterator[list[Any]]:
        top, explained = self.arguments.top, self.arguments.explain
        if not top:
            yield from ([*cells, *result.values()] for _, cells, result in self._scored(explained))
            return
        usable = (entry for entry in self._scored(explained=False) if not entry[2]["error"])
        for row, cells, result in heapq.nlargest(top, usable, key=lambda entry: entry[2]["probability"]):
            yield [*cells, *(score_rows(self.detector, [row], True)[0].columns if explained else result).values()]

    def _count(self, row: Row, result: Result) -> None:
        self.counts.update(["rows", *(key for key in ("error", "note", "seen_id") if result.columns[key])])
        self.tally.add(row.votes, result)

    def summary(self) -> Iterator[str]:
        counts = self.counts
        yield f"Scored {counts['rows'] - counts['error']:,} of {counts['rows']:,} rows."
        yield from (f"{counts[key]:,} rows have something in `{key}`." for key in ("error", "note") if counts[key])
        if not self.detector.memory:
            yield NO_MEMORY
        elif counts["seen_id"]:
            yield f"{counts['seen_id']:,} rows copy or retell a labelled item, which `seen_id` names."
        yield from self.tally.summary()
