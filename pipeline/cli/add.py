"""veriview add: copies a dataset in, checks all of it, and only then changes the workspace."""

import re
from argparse import Namespace
from collections import Counter

from pipeline import config, layout
from pipeline.cli import add_flags, workspace
from pipeline.cli.add_files import bring
from pipeline.cli.add_flags import COLUMN_FLAGS, METADATA_FLAGS
from pipeline.cli.draft import drafting, only_writer
from pipeline.config import Params, Source
from pipeline.datasets import labels
from pipeline.datasets.audit import findings
from pipeline.datasets.corrections import Review, add_corrections
from pipeline.datasets.ledger import write_ledger
from pipeline.datasets.preparing import Prepared, prepare
from pipeline.datasets.rows import Reading
from pipeline.datasets.splits import SPLITS
from pipeline.errors import UserError, choices
from pipeline.items.columns import column_kind
from pipeline.items.dataset import METADATA
from pipeline.wording import counted

LISTED_COLUMNS = 30


def run(arguments: Namespace) -> None:
    name = arguments.name
    if not re.fullmatch(config.DATASET_NAME, name) or name in ("demo", "tables"):
        rule = "Use a-z, 0-9, - and _, start with a letter, and not demo or tables"
        raise UserError(f"{name!r} cannot name a dataset. {rule}.")
    workspace.read_params()
    workspace.require_upgraded()
    with only_writer():
        values = workspace.read_params()
        params = config.parse(values)
        source = _source(arguments, params)
        with drafting(name) as draft:
            brought = bring(arguments, source, draft)
            source, review = brought.source, brought.review
            reading = Reading(draft.folder, source, draft.scratch, params.keep_dateline, brought.unread)
            prepared = prepare(
                reading, params.split_seed, appended=arguments.append and brought.has_rows, review=review
            )
            _require_columns_found(prepared, reading)
            if brought.has_rows:
                _require_intended(prepared, arguments)
            if review:
                add_corrections(draft.folder, review.corrections)
            notes = [*brought.notes, *_about_unread(reading.unread), *_about_cuts(source, prepared.date_cuts)]
            source = source.changed(**prepared.date_cuts)
            write_ledger(draft.folder, prepared.ledger)
            others = [other for other in params.datasets if other != "demo"]
            workspace.replace_value(values, "datasets", list(dict.fromkeys([*others, name])))
            values["sources"].insert(0, name, {"reader": source.reader} | source.model_dump(exclude_defaults=True))
            draft.install(values)
    if review:
        _show_review(name, prepared, review)
    else:
        _show(name, source, prepared, notes)


def _source(arguments: Namespace, params: Params) -> Source:
    name, home = arguments.name, layout.RAW / arguments.name
    add_flags.require_agreement(arguments)
    if arguments.append:
        if not (home.is_dir() and name in params.sources):
            raise UserError(f"There is no dataset {name} to append to. Leave out --append, or run `dvc pull`.")
        return add_flags.with_metadata(params.sources[name], arguments)
    if name in params.sources and not arguments.replace:
        raise UserError(f"The dataset {name} exists. Add rows to it with --append, or start again with --replace.")
    if home.exists() and not arguments.replace:
        raise UserError(
            f"{home} is where this dataset would be kept, and it holds other files. Choose another name, or add "
            f"--replace, which moves them to {layout.SET_ASIDE}."
        )
    return add_flags.described(arguments)


def _require_columns_found(prepared: Prepared, reading: Reading) -> None:
    for name in prepared.absent_columns:
        unread = choices(name, dict.fromkeys(reading.unread)) if reading.unread else "No column is left unread."
        raise UserError(f"No file of this dataset has a column {name!r}. {unread}")


def _require_intended(prepared: Prepared, arguments: Namespace) -> None:
    if arguments.confirm:
        return
    if prepared.overwritten:
        new, old = prepared.overwritten[0]
        raise UserError(
            f"{counted(len(prepared.overwritten), 'row')} would replace an earlier row with its id and another text. "
            f"{new.origin} has {new.text[:60]!r} where {old.origin} has {old.text[:60]!r}. If the ids start again "
            "in each file, give the new rows ids of their own. If they are corrections, add --confirm."
        )
    otherwise = "add --confirm" if arguments.append else "drop --image"
    if prepared.image_problems and (arguments.append or arguments.image):
        raise UserError(f"{prepared.image_problems} Mend the images, or {otherwise} to go without.")
    if prepared.missing_image:
        where = f"under {', '.join(map(str, arguments.images))}" if arguments.images else "beside the table"
        raise UserError(
            f"None of the images that these rows name was found {where}, such as {prepared.missing_image[:80]!r}. "
            f"Give the folder that holds them with --images, or {otherwise} to go without."
        )


def _about_unread(columns: list[str]) -> list[str]:
    names = [repr(name[:40]) for name in dict.fromkeys(columns)]
    more = f" and {len(names) - LISTED_COLUMNS:,} more" if len(names) > LISTED_COLUMNS else ""
    advice = "--column lets the detector read one, and --slice gives scores for each of its values."
    return [f"Columns left unread: {', '.join(names[:LISTED_COLUMNS])}{more}. {advice}"] if names else []


def _about_cuts(source: Source, cuts: dict[str, str]) -> list[str]:
    if not cuts:
        return []
    valid, test = (cuts[name].removesuffix("T00:00:00") for name in ("valid_from", "test_from"))
    moved = source.test_from and cuts != source.model_dump(include=set(cuts))
    opening = "The cut-offs moved forward, so that the model learns from the newer rows" if moved else "The cut-offs"
    return [f"{opening}: valid is from {valid}, and test from {test}."]


def _described(name: str, cells: list[list[str]]) -> str:
    blank = cells.count([])
    return f"{name} ({column_kind(cells)}{f', blank in {blank:,}' if blank else ''})"


def _show(name: str, source: Source, prepared: Prepared, notes: list[str]) -> None:
    items = prepared.items
    print(f"Added {name}, in {source.language}.")
    for flag in (*COLUMN_FLAGS, "ignore"):
        if value := getattr(source, flag):
            print(f"  {flag}: {' + '.join(value) if isinstance(value, list) else value}")
    for flag in METADATA_FLAGS:
        if names := getattr(source, flag):
            print(f"  {flag}: {', '.join(_described(name, items[METADATA + name].to_list()) for name in names)}")
    if source.fake:
        print(f"  fake means: {', '.join(source.fake)}; real means: {', '.join(source.real)}")
    elif labels.FAKE not in items["label"]:
        print("  no class is fake: if one is, add the data again with --replace --fake VALUE")
    sizes = Counter(items["split"])
    print(f"  classes: {labels.listing(Counter(items['label']))}")
    print(f"  splits ({prepared.split}): {', '.join(f'{split!r} ({sizes[split]})' for split in SPLITS)}")
    for label, text in items.group_by("label").head(2).sort("label").head(6).select("label", "text").iter_rows():
        print(f"  {label[:20]!r}: {text[:90]!r}")
    print("\n".join([*notes, *findings(prepared.audit), "Next: dvc repro"]))


def _show_review(name: str, prepared: Prepared, review: Review) -> None:
    print(f"Corrected {name}.\n  classes: {labels.listing(Counter(prepared.items['label']))}")
    print("\n".join([*review.summary(), "Next: dvc repro"]))
