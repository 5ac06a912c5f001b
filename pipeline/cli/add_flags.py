"""What the flags of `veriview add` say about a dataset. A flag that would have no effect is refused."""

import re
import shlex
from argparse import Namespace
from typing import Any

from pipeline.config import Source
from pipeline.datasets.readers.catalogue import READERS, reader
from pipeline.datasets.readers.cells import ROLES
from pipeline.datasets.tables.fields import column_key
from pipeline.errors import UserError
from pipeline.views.cleaning import is_known

COLUMN_FLAGS = ("text", "label", "image", *ROLES, "sheet")
METADATA_FLAGS = ("column", "slice")
LABEL_FLAGS = ("fake", "real", "ignore")
# These describe a file and not the dataset, so an appended file may have its own.
FILE_FLAGS = ("sheet", "encoding")


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name))}


def command_without_source(arguments: Namespace) -> list[str]:
    """The words of the user's command that a source does not hold."""
    words = ["veriview", "add", arguments.name, *map(str, arguments.paths)]
    for name, path in [*given(arguments, "valid", "test").items(), *(("images", path) for path in arguments.images)]:
        words += [_flag(name), str(path)]
    return [*words, *map(_flag, given(arguments, "replace", "no_fake"))]


def described(arguments: Namespace) -> Source:
    """The source of a new dataset."""
    if arguments.confirm:
        raise UserError("--confirm has a use only with --append. Leave it out.")
    columns = given(arguments, *COLUMN_FLAGS, *LABEL_FLAGS)
    name = arguments.reader or (arguments.name if arguments.name in READERS and not columns else "table")
    if name != "table":
        refuse(
            [*columns, *given(arguments, "valid", "test", "images", "no_fake")], f"The {name} reader knows its layout"
        )
    if arguments.date and (others := list(given(arguments, "group", "split", "valid", "test"))):
        raise UserError(
            f"--date and {_flag(others[0])} would each decide a row's split, and they can disagree. Leave one out."
        )
    return with_metadata(Source(reader=name, **reader(name).settings | columns | _text_flags(arguments)), arguments)


def with_metadata(source: Source, arguments: Namespace) -> Source:
    """The flags add to the source's columns and slices, or make one the other. A name keeps its first spelling."""
    names: dict[str, str] = {}
    flags: dict[str, str] = {}
    # A column is a slice too, so where both flags name it, --column counts.
    for holder, flag in ((source, "column"), (source, "slice"), (arguments, "slice"), (arguments, "column")):
        for name in getattr(holder, flag):
            flags[names.setdefault(column_key(name), name)] = flag
    return source.changed(**{flag: [name for name in flags if flags[name] == flag] for flag in METADATA_FLAGS})


def require_same_reading(source: Source, arguments: Namespace) -> None:
    """Appended rows are read as the first ones were."""
    if source.reader != "table" and (arguments.paths or given(arguments, "valid", "test")):
        raise UserError(
            f"{arguments.name} is a public dataset with a fixed layout. Only its review table, or rows that `predict` "
            "scored, can be appended. Otherwise use --replace."
        )
    for flag, value in (given(arguments, *COLUMN_FLAGS, "reader") | _text_flags(arguments)).items():
        if flag not in FILE_FLAGS and value != (usual := getattr(source, flag)):
            values = [usual] if isinstance(usual, str) else usual or []
            how = " ".join(f"--{flag} {shlex.quote(one)}" for one in values) or f"no --{flag}"
            raise UserError(
                f"{arguments.name} is read with {how}, and appended rows must be too. Make the new file match and "
                "leave the flag out, or add all the files again with --replace."
            )


def refuse(flags: list[str], why: str) -> None:
    if flags:
        raise UserError(f"{why}, so {_flag(flags[0])} has no use. Leave it out.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def require_agreement(arguments: Namespace) -> None:
    if arguments.no_fake and (named := list(given(arguments, "fake", "real"))):
        raise UserError(f"--no-fake keeps the labels as they are, so {_flag(named[0])} has no use. Leave one out.")


def _text_flags(arguments: Namespace) -> dict[str, Any]:
    if not arguments.language:
        return given(arguments, "encoding")
    language = re.split("[-_]", arguments.language.lower())[0]
    if not is_known(language):
        raise UserError(f"--language {arguments.language} is not known. Give a two-letter code, such as en, de or zh.")
    return given(arguments, "encoding") | {"language": language}
