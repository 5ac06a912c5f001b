"""veriview add: copies a dataset in, checks all of it, and only then changes the workspace."""

import os
import re
import shutil
import tempfile
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from pipeline import config, layout
from pipeline.cli import workspace
from pipeline.config import Source
from pipeline.datasets import files, intake
from pipeline.datasets.archives import download
from pipeline.datasets.audit import findings
from pipeline.datasets.items import LEDGER, Prepared, prepare
from pipeline.datasets.labels import FAKE, listing
from pipeline.datasets.readers.catalogue import READERS, reader
from pipeline.datasets.readers.cells import ROLES
from pipeline.datasets.rows import Reading
from pipeline.errors import UserError
from pipeline.store.atomic import remove, replacing
from pipeline.views.cleaning import is_known

COLUMN_FLAGS = ("text", "label", "image", *ROLES, "sheet")


def run(arguments: Namespace) -> None:
    name, home = arguments.name, layout.RAW / arguments.name
    if not re.fullmatch(config.DATASET_NAME, name) or name == "demo":
        raise UserError(f"{name!r} cannot name a dataset. Use a-z, 0-9, - and _, start with a letter, and not demo.")
    values = workspace.read_params()
    params = config.parse(values)
    if arguments.append and not (home.is_dir() and name in params.sources):
        raise UserError(f"There is no {home} to append to. Leave out --append, or fetch it with `dvc pull`.")
    if (home.exists() or name in params.sources) and not (arguments.append or arguments.replace):
        raise UserError(f"The dataset {name} exists. Add rows to it with --append, or start again with --replace.")
    source = _continued(params.sources[name], arguments) if arguments.append else _described(arguments)
    layout.RAW.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".adding-", dir=layout.RAW) as temporary:
        scratch, draft = Path(temporary), Path(temporary, name)
        if arguments.append:
            shutil.copytree(home, draft, copy_function=_link_or_copy)
        else:
            draft.mkdir()
            if (home / LEDGER).exists():
                shutil.copyfile(home / LEDGER, draft / LEDGER)
        source = _bring(arguments, source, draft, scratch)
        prepared = prepare(Reading(draft, source, scratch, params.keep_dateline), params.split_seed)
        source = source.model_copy(update=prepared.date_cuts)
        with replacing(draft / LEDGER) as file:
            prepared.ledger.write_parquet(file)
        others = [other for other in params.datasets if other != "demo"]
        workspace.replace_value(values, "datasets", list(dict.fromkeys([*others, name])))
        values["sources"].insert(0, name, {"reader": source.reader} | source.model_dump(exclude_defaults=True))
        _install(draft, home, values)
    _show(name, source, prepared)


def _link_or_copy(old: str, new: str) -> None:
    try:
        os.link(old, new)
    except OSError:
        shutil.copyfile(old, new)


def _flags(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name))}


def _described(arguments: Namespace) -> Source:
    columns = _flags(arguments, *COLUMN_FLAGS, "fake", "real", "ignore")
    name = arguments.reader or (arguments.name if arguments.name in READERS and not columns else "table")
    if name != "table" and (unused := [*columns, *_flags(arguments, "valid", "test", "images")]):
        raise UserError(f"The {name} reader knows its layout, so --{unused[0]} has no use. Leave it out.")
    source = Source(reader=name, **reader(name).settings | columns | _flags(arguments, "language", "encoding"))
    language = re.split("[-_]", source.language.lower())[0]
    if not is_known(language):
        raise UserError(f"--language {source.language} is not known. Give a two-letter code, such as en, de or zh.")
    return source.model_copy(update={"language": language})


def _continued(source: Source, arguments: Namespace) -> Source:
    if source.reader != "table":
        raise UserError(f"{arguments.name} is a public dataset with a fixed layout. Use --replace.")
    for flag, value in _flags(arguments, *COLUMN_FLAGS, "language", "encoding").items():
        if value != getattr(source, flag):
            raise UserError(
                f"{arguments.name} is read with --{flag} {getattr(source, flag)}, and appended rows must be too. "
                "Change the new file to match, and leave the flag out."
            )
    more = {key: list(dict.fromkeys([*getattr(source, key), *getattr(arguments, key)])) for key in ("fake", "real")}
    return source.model_copy(update=more)


def _bring(arguments: Namespace, source: Source, draft: Path, scratch: Path) -> Source:
    known, paths = reader(source.reader), arguments.paths
    if not paths and not known.url:
        raise UserError(f"Give the data's path: veriview add {arguments.name} PATH. {known.how_to_get}".strip())
    if source.reader != "table":
        intake.copy_public(paths or [download(str(known.url), scratch)], draft)
        return source
    parts, notes = files.sort_files(paths, _flags(arguments, "valid", "test"), scratch, bool(source.text))
    print(*notes, sep="\n")
    if not arguments.append:
        source = intake.settled(source, parts, arguments.name, no_fake=arguments.no_fake)
    intake.copy_batch(parts, source, arguments.images, draft)
    return source


def _install(draft: Path, home: Path, values: Any) -> None:
    """Swaps the data in and tracks it. If a step fails, everything is put back."""
    pointer, ignored, previous = (
        home.with_suffix(".dvc"),
        layout.RAW / ".gitignore",
        draft.with_name(".previous"),
    )
    before = {path: path.read_bytes() if path.exists() else None for path in (pointer, ignored, layout.PARAMS)}
    if home.exists():
        home.rename(previous)
    try:
        draft.rename(home)
        workspace.tool("dvc", "add", home)
        # Users edit raw data, and an edit to a linked file would damage DVC's cache.
        workspace.tool("dvc", "unprotect", home)
        workspace.write_params(values)
        workspace.tool("git", "add", pointer, ignored, layout.PARAMS)
    except BaseException:
        remove(home)
        if previous.exists():
            previous.rename(home)
        for path, content in before.items():
            remove(path) if content is None else path.write_bytes(content)
        raise


def _show(name: str, source: Source, prepared: Prepared) -> None:
    items = prepared.items
    print(f"Added {name}, in {source.language}.")
    for flag in COLUMN_FLAGS:
        if value := getattr(source, flag):
            print(f"  {flag}: {' + '.join(value) if isinstance(value, list) else value}")
    if source.fake:
        print(f"  fake means: {', '.join(source.fake)}; real means: {', '.join(source.real)}")
    elif FAKE not in items["label"]:
        print("  no class is fake: if one is, add the data again with --replace --fake VALUE")
    print(f"  classes: {listing(Counter(items['label']))}")
    print(f"  splits ({prepared.split}): {listing(Counter(items['split']))}")
    for label, text in items.group_by("label").head(2).sort("label").head(6).select("label", "text").iter_rows():
        print(f"  {label[:20]!r}: {text[:90]!r}")
    print("\n".join([*findings(prepared.audit), "Next: dvc repro"]))
