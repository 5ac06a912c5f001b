"""veriview predict: scores a table, a chunk at a time."""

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
from pipeline.detector.description import CONSTANT
from pipeline.detector.model import Detector
from pipeline.detector.saving import load_detector
from pipeline.errors import UserError
from pipeline.predicting.columns import absent_columns, trained_source
from pipeline.predicting.scoring import CHUNK, Result, result_columns, score_rows, unique_names
from pipeline.predicting.shortlist import Scored, count_copies, likeliest_fakes, worth_labelling
from pipeline.progress import progress
from pipeline.store.atomic import replacing
from pipeline.wording import counted

FORMAT_1 = (
    "The `unfamiliar` and `seen_` columns are blank, and copies of its training items count as new: this detector was "
    "made in format 1, which kept no record of its items. Train it again to get one."
)
ARROW_TYPES = {float: "float64", int: "int64", bool: "bool", str: "string"}


def run(arguments: Namespace) -> None:
    output: Path | None = arguments.output
    _check(arguments)
    detector = load_detector(arguments.model, arguments.device, lazily=True)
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
    schema = _schema(table, scorer.added_columns(), typed=write is write_parquet)
    if output:
        with replacing(output) as draft:
            write(draft, schema, scorer.rows())
    else:
        write(None, schema, scorer.rows())
    lines = [
        *table.notes,
        *absent_columns(detector, source.column),
        *idle_flags(detector, source, arguments),
        *scorer.summary(),
    ]
    print("\n".join(lines), file=sys.stdout if output else sys.stderr)


def _check(arguments: Namespace) -> None:
    if not arguments.file.is_file():
        raise UserError(f"There is no file {arguments.file}. Check the path.")
    for flag in ("top", "ask"):
        if (count := getattr(arguments, flag)) is not None and count < 1:
            raise UserError(f"--{flag} is {count}. Give a number of rows, from 1.")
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
    results = {name: ARROW_TYPES[kind] for name, kind in added.items()}
    return dict(zip(names, types, strict=True)) | results


class _Scorer:
    def __init__(self, detector: Detector, source: Source, table: Table, arguments: Namespace) -> None:
        self.detector, self.source, self.table, self.arguments = detector, source, table, arguments
        self.counts: Counter[str] = Counter()
        self.tally = Tally(detector, source)
        # With --ask, a table that has no column of labels gets blank ones, under the names that `add --append` reads.
        named = [name for name in trained_source(detector).label if not name.isdecimal()] or ["label"]
        self.blank_labels = named if arguments.ask and not source.label else []

    def added_columns(self) -> dict[str, type]:
        columns = result_columns(self.detector, self.arguments.explain)
        if self.arguments.top or self.arguments.ask:
            columns |= {"copies": int} | dict.fromkeys(self.blank_labels, str)
        return columns

    def _read(self) -> Iterator[tuple[Row, list[Any]]]:
        finder = ImageFinder(self.arguments.images or [self.table.path.parent]) if self.detector.reads_images else None
        return read_table(self.table, self.source, finder)

    def _scored(self, explained: bool) -> Iterator[Scored]:
        rows = self._read()
        with progress("Scoring", self.table.estimated_rows(), "row") as bar:
            while chunk := list(islice(rows, 8 if explained else CHUNK)):
                results = score_rows(self.detector, [row for row, _ in chunk], explained)
                for (row, cells), result in zip(chunk, results, strict=True):
                    self._count(result)
                    self.tally.add(row, result)
                    yield Scored(row, cells, result)
                bar.update(len(chunk))

    def rows(self) -> Iterator[list[Any]]:
        top, ask, explained = self.arguments.top, self.arguments.ask, self.arguments.explain
        if not (top or ask):
            yield from ([*entry.cells, *entry.result.columns.values()] for entry in self._scored(explained))
            return
        kept = (likeliest_fakes if top else worth_labelling)(self._scored(explained=False), top or ask)
        copies = count_copies([entry.row for entry in kept], (row for row, _ in self._read()))
        self.counts.update(kept=len(kept), copies=sum(copies))
        for entry, count in zip(kept, copies, strict=True):
            result = score_rows(self.detector, [entry.row], explained=True)[0] if explained else entry.result
            yield [*entry.cells, *result.columns.values(), count, *(None for _ in self.blank_labels)]

    def _count(self, result: Result) -> None:
        filled = (key for key in ("error", "note", "seen_id", "unfamiliar") if result.columns[key])
        self.counts.update(["rows", *filled])
        self.counts["judged"] += result.columns["unfamiliar"] is not None
        self.counts["settled"] += result.settled

    def summary(self) -> Iterator[str]:
        counts, detector = self.counts, self.detector
        yield f"Scored {counts['rows'] - counts['error']:,} of {counted(counts['rows'], 'row')}."
        if detector.is_constant:
            yield f"{CONSTANT}."
        if detector.cascades:
            yield f"The cheap members settled {counts['settled']:,} of them, with no backbone."
        yield from (f"Rows with something in `{key}`: {counts[key]:,}." for key in ("error", "note") if counts[key])
        if counts["seen_id"]:
            use = "and are not asked about" if self.arguments.ask else "which `seen_id` names"
            yield f"Rows that copy or retell a labelled item, {use}: {counts['seen_id']:,}."
        if self.arguments.top or self.arguments.ask:
            yield f"Kept {counted(counts['kept'], 'row')}, standing for {counts['copies']:,} with their `copies`."
        if self.arguments.ask and counts["kept"]:
            columns = ", ".join(map(repr, self.source.label or self.blank_labels))
            name = detector.card.get("dataset", "NAME")
            yield f"Label them in {columns}, and add them with `veriview add {name} FILE --append`."
        yield from self.tally.summary()
        if not detector.familiarity:
            yield FORMAT_1
        elif counts["judged"]:
            yield str(detector.familiarity.drift(counts["unfamiliar"], counts["judged"]))
