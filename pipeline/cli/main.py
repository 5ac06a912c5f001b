"""The command line. Each command's module is imported only when it runs, so that --help is instant."""

import io
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pipeline.errors import without_traceback
from pipeline.startup import start_and_stop_quickly


class _Once(Action):
    """Stores a flag's value. argparse would keep the last of two, and drop the first without a word."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(namespace, self.dest)) not in (self.default, value):
            parser.error(f"{flag} takes one value, and was given both {earlier} and {value}")
        setattr(namespace, self.dest, value)


def _table_flags(parser: ArgumentParser) -> None:
    flags = parser.add_argument_group(
        "reading a table", "A column is a name, a nested one such as data.text, or a number from 1."
    )
    many = {"action": "append", "default": []}
    for flag, value, options, text in (
        ("--text", "COL", many, "a column of text; repeat it to join several"),
        ("--label", "COL", many, "the column of labels; repeat it for annotators' votes"),
        ("--fake", "VALUE", many, "a label that means fake; repeatable"),
        ("--real", "VALUE", many, "a label that means real, where there are several; repeatable"),
        ("--ignore", "VALUE", many, "a label whose rows are left out; repeatable"),
        ("--image", "COL", many, "a column of images or their names; repeatable"),
        (
            "--images",
            "DIR",
            many | {"type": Path},
            "where the images are (default: beside the table); repeatable",
        ),
        ("--id", "COL", {}, "the column of ids"),
        ("--sheet", "NAME", {}, "the sheet of a workbook"),
        ("--encoding", "NAME", {}, "the text encoding, where it is not Unicode or the language's usual one"),
    ):
        flags.add_argument(flag, metavar=value, help=text, **options)


def _add(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="liar, fakes, isot, weibo, gossipcop, fakenewsnet or your own")
    parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="files, folders or zip archives")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--append", action="store_true", help="add new or corrected rows to the dataset")
    mode.add_argument("--replace", action="store_true", help="replace the dataset")
    parser.add_argument("--confirm", action="store_true", help="let appended rows replace other texts with their ids")
    parser.add_argument("--reader", help="a public dataset's layout, where NAME is not its name")
    parser.add_argument("--language", metavar="CODE", help="the language of the texts (default: en)")
    parser.add_argument("--no-fake", action="store_true", help="keep the labels as they are: no class is fake")
    _table_flags(parser)
    metadata = parser.add_argument_group("metadata", "Scores are given for each value of these columns.")
    many: dict[str, Any] = {"metavar": "COL", "action": "append", "default": []}
    metadata.add_argument("--column", help="a column that the detector may read; repeatable", **many)
    metadata.add_argument("--slice", help="a column that it may not read; repeatable", **many)
    splits = parser.add_argument_group("splitting", "By default 30% is test, and 15% of the rest is valid.")
    splits.add_argument("--valid", metavar="FILE", type=Path, help="the validation rows, or a folder of them")
    splits.add_argument("--test", metavar="FILE", type=Path, help="the test rows, or a folder of them")
    splits.add_argument("--split", metavar="COL", help="a column that says train, valid or test")
    splits.add_argument("--group", metavar="COL", help="rows that share this column's value share a split")
    splits.add_argument("--date", metavar="COL", help="test on the latest rows by this column")


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a detector, such as models/demo/label")
    parser.add_argument("file", metavar="FILE", type=Path, help="CSV, TSV, xlsx, Parquet or JSON Lines")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, help="a new file (default: CSV on the screen)")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    shortlist = parser.add_mutually_exclusive_group()
    shortlist.add_argument("--top", metavar="N", type=int, help="keep the N likeliest fakes, ranked")
    shortlist.add_argument("--ask", metavar="N", type=int, help="keep the N rows that are most worth labelling next")
    parser.add_argument("--explain", action="store_true", help="add each view's share and the weightiest words")
    _device(parser)
    _table_flags(parser)


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a detector, such as models/demo/label")
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("image", metavar="IMAGE", nargs="?", type=Path)
    parser.add_argument(
        "--column", metavar="NAME=VALUE", action="append", default=[], help="the item's metadata; repeatable"
    )
    parser.add_argument("-o", "--output", metavar="PNG", type=Path, help="where to draw MViR's attention")
    _device(parser)


def _serve(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a detector, such as models/demo/label")
    parser.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs VERIVIEW_TOKEN")
    parser.add_argument("--port", type=int, default=8000)
    _device(parser)


def _device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="veriview", description="Compare fake-news detectors fairly, and ship the best.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> ArgumentParser:
        added = commands.add_parser(name, help=text, description=f"{text.capitalize()}.")
        added.register("action", None, _Once)
        return added

    command("init", "make a workspace").add_argument("folder", metavar="DIR", type=Path)
    _add(command("add", "bring a dataset into this workspace"))
    command("preset", "write a preset into params.yaml").add_argument("name", help="default, quick, best or paper")
    _predict(command("predict", "score a table"))
    _explain(command("explain", "score one item and show why"))
    command("clean", "delete what .work/ no longer needs").add_argument(
        "--backbones", action="store_true", help="delete unused backbone output too, which is slow to compute again"
    )
    _serve(command("serve", "score items over HTTP"))
    command("upgrade", "bring this workspace's code up to the installed release, keeping your edits")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    start_and_stop_quickly()
    with without_traceback():
        resolve_name(f"pipeline.cli.{arguments.command}:run")(arguments)
