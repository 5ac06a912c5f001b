"""Which format a file is in, by its first bytes and its name, and the grids of cells that it could hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pipeline.datasets.tables import columnar, contents, delimited, objects, workbooks
from pipeline.datasets.tables.grid import Grid, Record
from pipeline.errors import UserError, choices

DELIMITED = {".csv", ".tsv"}
SUFFIXES = DELIMITED | columnar.SUFFIXES | workbooks.SUFFIXES | objects.SUFFIXES
CONVERT = "Save its table as CSV or Parquet"
# By their first bytes: what each is, and what to do.
NOT_READ = {
    rb"\x80[\x02-\x05]": (
        "a Python pickle, which can run code when it is loaded",
        "If you trust it, convert it: pandas.read_pickle(FILE).to_parquet('data.parquet')",
    ),
    rb"SQLite format": ("an SQLite database", "Export it: sqlite3 -header -csv FILE 'select * from TABLE' > data.csv"),
    rb"\x89HDF": ("an HDF5 file", "Convert it: pandas.read_hdf(FILE).to_parquet('data.parquet')"),
    rb"\x93NUMPY": ("a NumPy array", CONVERT),
    rb"RD[XA][23]\n|X\n\0\0": ("an R data file", "In R, save its table with write.csv"),
    rb"<stata_dta>|\$FL[23]@": ("a Stata or SPSS file", CONVERT),
    rb"Obj\x01|ORC[\0-\x1f]|FEA1": ("an Avro, ORC or early Feather file", CONVERT),
    rb"(\xef\xbb\xbf)?<(\?xml|!DOCTYPE|!doctype|html)": ("XML or a web page", CONVERT),
    rb"%PDF-|\xd0\xcf\x11\xe0": ("a document", CONVERT),
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a": ("an archive or a document", "Unpack it, or save its table as CSV"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", "List images in a table, and name that column with --image"),
    rb"version https://": ("a Git LFS pointer, which stands in for the data", "Fetch the data with `git lfs pull`"),
}
FASTTEXT_LABELS = re.compile(r"(?:__label__[^\s,;|]+ +)+(?![\s,;|])")


@dataclass
class Opened:
    grids: list[Grid]
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read
    is_garbled: bool = False


def suffix_of(path: Path) -> str:
    return contents.uncompressed_name(path).suffix.lower()


def require_readable(data: bytes, path: Path) -> None:
    for mark, (what, advice) in NOT_READ.items():
        if re.match(mark, data):
            raise UserError(f"{path} is {what}, and is not read. {advice}.")


def open_file(path: Path, wanted: Sequence[str], sheet: str | None, encoding: str | None, language: str) -> Opened:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    opened = _opened(path, wanted, sheet, encoding, language)
    sheets = list(dict.fromkeys(grid.sheet for grid in opened.grids if grid.sheet))
    if sheet and not sheets:
        opened.notes.append(f"--sheet has no use for {path.name}, which has no sheets.")
    elif sheet and sheet not in sheets:
        raise UserError(f"{path} has no sheet {sheet!r}. {choices(sheet, sheets)}")
    elif sheet:
        opened.grids = [grid for grid in opened.grids if grid.sheet == sheet]
    return opened


def _opened(path: Path, wanted: Sequence[str], sheet: str | None, encoding: str | None, language: str) -> Opened:
    suffix = suffix_of(path)
    not_text = [f"--encoding has no use for {path.name}, whose format settles that."] if encoding else []
    if contents.first_bytes(path).startswith(columnar.MARKS):
        return Opened([columnar.grid(path)], not_text)
    data = contents.read_bytes(path)
    if data.startswith(columnar.MARKS):
        return Opened([columnar.grid(path, data)], not_text)
    if suffix in workbooks.SUFFIXES:
        return Opened(workbooks.sheets(data, path, sheet), not_text)
    require_readable(data, path)
    if suffix in columnar.SUFFIXES:
        return Opened([columnar.grid(path, data)], not_text)
    decoded = contents.decode(data, path, encoding, language)
    return Opened(_of_text(decoded.text, path, wanted), decoded.notes, decoded.is_garbled)


def _of_text(text: str, path: Path, wanted: Sequence[str]) -> list[Grid]:
    suffix = suffix_of(path)
    if suffix in objects.SUFFIXES or (suffix not in DELIMITED and re.match(r'\s*(\[\s*)?\{\s*"', text)):
        return objects.grids(text, path, wanted)
    if FASTTEXT_LABELS.match(text):
        return [Grid(partial(_fasttext_rows, text), ["text", "label"], text=text)]
    return [
        Grid(partial(delimited.records, text, delimiter), text=text, delimiter=delimiter)
        for delimiter in delimited.DELIMITERS
    ]


def _fasttext_rows(text: str) -> Iterator[Record]:
    for number, line in enumerate(delimited.lines(text), start=1):
        labels = found[0] if (found := FASTTEXT_LABELS.match(line)) else ""
        yield number, [line.removeprefix(labels).strip(), labels.replace("__label__", "").split()]
