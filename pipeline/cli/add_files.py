"""What `veriview add` brings into its draft: a first batch, more rows, scored rows, corrections or only columns."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.cli import add_flags
from pipeline.cli.add_flags import COLUMN_FLAGS, FILE_FLAGS, LABEL_FLAGS, METADATA_FLAGS, given
from pipeline.cli.draft import Draft
from pipeline.config import Source
from pipeline.datasets import intake, labels, returned
from pipeline.datasets.archives import download
from pipeline.datasets.corrections import Review
from pipeline.datasets.files import Parts, sort_files
from pipeline.datasets.readers.catalogue import reader, with_meanings
from pipeline.datasets.reading_notes import reading_notes
from pipeline.datasets.split_names import split_in
from pipeline.datasets.suggestion import require_columns
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError


@dataclass
class Brought:
    source: Source  # with its labels settled
    notes: list[str] = field(default_factory=list)  # what the user should be told
    unread: list[str] = field(default_factory=list)  # columns that no flag names
    has_rows: bool = True
    review: Review | None = None


def bring(arguments: Namespace, source: Source, draft: Draft) -> Brought:
    if not arguments.append:
        return _first(arguments, source, draft)
    draft.copy_home()
    held_out = given(arguments, "valid", "test")
    if not arguments.paths and not held_out:
        return _only_columns(arguments, source, draft)
    parts, notes = sort_files(arguments.paths, held_out, draft.scratch, bool(source.text) or source.reader != "table")
    flags = Source(**given(arguments, *COLUMN_FLAGS, "encoding"))
    tables = [table for file in _files(parts) if (table := returned.peek(file, source, flags))]
    if reviewed := _all_or_none([table for table in tables if returned.is_review_table(table, source)], parts):
        return _corrections(arguments, source, flags, reviewed)
    if scored := _all_or_none(list(filter(returned.is_scored, tables)), parts):
        # By the time that the file has labels, its name may say anything.
        parts = parts if held_out else {"rows": _files(parts)}
        source = with_meanings(source)
        layout, notes = returned.scored_source(scored[0], source, flags), notes if held_out else []
        notes += _about_layout(layout, source)
    else:
        add_flags.require_same_reading(source, arguments)
        layout = source.changed(**given(arguments, *FILE_FLAGS))
        notes += _about_unheeded_names(parts, source)
    if source.date and set(parts) != {"rows"}:
        why = f"Leave out --{next(iter(held_out))}" if held_out else "Rename the files, or append them one at a time"
        raise UserError(f"{arguments.name} is split by --date, so new rows cannot be given a split. {why}.")
    counts = intake.count_labels(_files(parts), layout)
    source = _extended(arguments, source, draft, counts)
    layout = layout.changed(**source.model_dump(include=set(LABEL_FLAGS)))
    return _batch(arguments, Brought(source, notes), parts, layout, counts, draft)


def _files(parts: Parts) -> list[Path]:
    return [file for files in parts.values() for file in files]


def _about_unheeded_names(parts: Parts, source: Source) -> list[str]:
    named = {split_in(file.name): file.name for file in parts.get("rows", []) if not source.date and not source.split}
    return [
        f"{name} was not taken as {split}, since one name tells no files apart. For that, give it with --{split}."
        for split, name in named.items()
        if split in ("valid", "test")
    ]


def _all_or_none(tables: list[Table], parts: Parts) -> list[Table]:
    if tables and len(tables) < len(_files(parts)):
        raise UserError(
            f"{tables[0].path.name} came from Veriview, and is not read as the others are. Append it alone."
        )
    return tables


def _first(arguments: Namespace, source: Source, draft: Draft) -> Brought:
    known, paths = reader(source.reader), arguments.paths
    if not paths and not known.url:
        raise UserError(f"Give the data's path: veriview add {arguments.name} PATH. {known.how_to_get}".strip())
    if source.reader != "table":
        intake.copy_public(paths or [download(str(known.url), draft.scratch)], draft.folder)
        return Brought(source)
    parts, notes = sort_files(paths, given(arguments, "valid", "test"), draft.scratch, bool(source.text))
    if source.date and set(parts) != {"rows"}:
        raise UserError("The files' names give their splits, so --date has no use. Leave it out, or rename them.")
    require_columns(_files(parts), source, add_flags.command_without_source(arguments), no_fake=arguments.no_fake)
    counts = intake.count_labels(_files(parts), source)
    source = labels.settle(counts, source, no_fake=arguments.no_fake)
    return _batch(arguments, Brought(source, notes), parts, source, counts, draft)


def _batch(
    arguments: Namespace, brought: Brought, parts: Parts, layout: Source, counts: Counter[str], draft: Draft
) -> Brought:
    unused = [value for value in arguments.ignore if labels.tidy(value) not in counts]
    brought.notes += [f"No row is labelled {value!r}, so --ignore left none out." for value in unused]
    intake.copy_batch(parts, brought.source, layout, arguments.images, draft.folder)
    brought.notes += reading_notes(_files(parts), layout, brought.unread)
    return brought


def _extended(arguments: Namespace, source: Source, draft: Draft, counts: Counter[str]) -> Source:
    stored = intake.stored_batches(draft.folder, source)
    earlier = sum((intake.count_labels(files, layout) for files, layout in stored), Counter[str]())
    return labels.extend(source, earlier, counts, Source(**given(arguments, *LABEL_FLAGS)), no_fake=arguments.no_fake)


def _about_layout(layout: Source, source: Source) -> list[str]:
    text, label = " + ".join(layout.text), " + ".join(layout.label)
    notes = [f"The new rows were scored by `predict`. Their text is read from {text}, and their label from {label}."]
    if source.group and not layout.group:
        notes.append(f"They have no column {source.group!r}, so each is a group of its own.")
    if source.date and not layout.date:
        notes.append(f"They have no column {source.date!r}, so they go to train.")
    return notes


def _corrections(arguments: Namespace, source: Source, flags: Source, tables: list[Table]) -> Brought:
    idle = given(arguments, *COLUMN_FLAGS, "fake", "real", "no_fake", "images", "valid", "test")
    # The flags of the first `add` may be given again.
    add_flags.refuse(
        [flag for flag, value in idle.items() if flag != "sheet" and value != getattr(source, flag, None)],
        f"{tables[0].path.name} is a review table, of which only the ids and labels are read",
    )
    rows = [row for table in tables for row in returned.review_rows(table, source, flags)]
    review = Review(rows, ignored=arguments.ignore, confirmed=arguments.confirm)
    return Brought(source, has_rows=False, review=review)


def _only_columns(arguments: Namespace, source: Source, draft: Draft) -> Brought:
    """With no file, --append reads further columns of the files that the dataset has."""
    add_flags.require_same_reading(source, arguments)
    needing_rows = given(arguments, *LABEL_FLAGS, *FILE_FLAGS, "images", "no_fake", "confirm")
    # The flags of the first `add` may be given again.
    needing_rows = {flag: value for flag, value in needing_rows.items() if value != getattr(source, flag, None)}
    if needing_rows or not given(arguments, *METADATA_FLAGS):
        raise UserError(
            f"Give the new rows' path: veriview add {arguments.name} PATH --append. Without one, only --column and "
            "--slice can change. For anything else, add all the files again with --replace."
        )
    brought = Brought(source, has_rows=False)
    for files, layout in intake.stored_batches(draft.folder, source):
        reading_notes(files, layout, brought.unread)
    return brought
