"""Finds the files that the user's paths hold, and the split that each belongs to."""

import re
import tempfile
from pathlib import Path

from pipeline.datasets import image_names
from pipeline.datasets.archives import extract, is_archive
from pipeline.datasets.readers.locate import files_below
from pipeline.datasets.split_names import SPLIT_NAMES, split_in
from pipeline.datasets.tables import formats
from pipeline.datasets.tables.contents import first_bytes, uncompressed_name
from pipeline.errors import UserError
from pipeline.wording import counted

# The files of each part of a batch: rows, train, valid or test.
Parts = dict[str, list[Path]]
# What stands beside a dataset's tables and describes them.
DESCRIPTIONS = re.compile(
    r"(readme|licen[cs]e|dataset[_-](infos?|dict|metadata)|state|datapackage|croissant)(\.\w+)?|cache-\w+\.arrow"
)
# More files than this are taken for items, whose names speak of their subject and not of a split.
FEW_FILES = 20
PAIRED_BY_LINE = (
    "Labels in a second file are not read. Join the two into one table, as in "
    "`paste labels.txt texts.txt > train.tsv`, and add that with --label 1 --text 2."
)


def require(path: Path) -> None:
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check the path.")


def sort_files(paths: list[Path], held_out: dict[str, Path], scratch: Path, tables: bool) -> tuple[Parts, list[str]]:
    """Opens folders and archives. A file or folder with train, valid or test in its name is taken as that split.

    Also gives what the user should be told, such as the files that were passed over.
    """
    notes: list[str] = []
    # The folder that holds everything says nothing of a split, even if it is called dev.
    several_folders = (
        len({(path.parent if path.is_file() and not is_archive(path) else path).resolve() for path in paths}) > 1
    )

    def files(given: Path) -> list[tuple[Path, str]]:
        require(given)
        path = _unpack(given, scratch) if is_archive(given) else given
        folder = path.parent if path.is_file() else path
        by_folder = SPLIT_NAMES.get(folder.name.lower(), "") if several_folders else ""
        if path.is_file():
            return [(path, split_in(path.name) or by_folder)]
        below = files_below(path)
        found = _data_files(below, path, tables)
        _require_data(found, below, given)
        notes.extend(_passed_over(sorted(set(below) - set(found)), path, given))
        return [(file, split or by_folder) for file, split in zip(found, _splits(found, path), strict=True)]

    parts = {split: [file for file, _ in files(path)] for split, path in held_out.items()}
    taken = {file.resolve() for part in parts.values() for file in part}
    given = {file.resolve(): (file, split) for path in paths for file, split in files(path)}
    rest = [entry for file, entry in given.items() if file not in taken]
    _require_own_labels([file for file, _ in rest])
    heeded = _heeded_splits({split for _, split in rest}, set(parts))
    for file, split in rest:
        parts.setdefault(split if split in heeded else "rows", []).append(file)
    for split in sorted(heeded):
        named = [file.name for file, its_split in rest if its_split == split]
        notes.append(f"Taken as {split}, by name: {_first_few(named)}.")
    return parts, notes


def _unpack(archive: Path, scratch: Path) -> Path:
    """Into a folder of the archive's name, which may be a class or a split."""
    holder = Path(tempfile.mkdtemp(dir=scratch))
    return extract(archive, holder / "unpacked" / (archive.name.split(".")[0] or "archive"))


def _data_files(below: list[Path], folder: Path, tables: bool) -> list[Path]:
    present = set(below)
    candidates = [
        file
        for file in below
        if not (DESCRIPTIONS.fullmatch(file.name.lower()) and _describes(file, folder))
        and (uncompressed_name(file) == file or uncompressed_name(file) not in present)
    ]
    texts = [file for file in candidates if formats.suffix_of(file) == ".txt"]
    in_classes = [file for file in texts if file.parent != folder]
    if in_classes and not tables:
        return in_classes
    known = [file for file in candidates if formats.suffix_of(file) in formats.SUFFIXES]
    # Names such as train.txt and news.test are tables too, where there is no other.
    by_split = [file for file in candidates if split_in(file.name) and file.suffix.lower() not in image_names.SUFFIXES]
    return known or by_split or [file for file in texts if file.parent == folder and tables]


def _describes(file: Path, folder: Path) -> bool:
    """In a class's folder, license.txt is an item. In a table's format, state.csv is a table."""
    suffix = file.suffix.lower()
    return file.parent == folder if suffix == ".txt" else suffix not in formats.SUFFIXES - {".json", ".arrow"}


def _require_data(found: list[Path], below: list[Path], given: Path) -> None:
    if found:
        return
    for file in below[:FEW_FILES]:
        if file.suffix.lower() not in image_names.SUFFIXES:
            formats.require_readable(first_bytes(file), file)
    holds = f" It holds {_first_few([file.name for file in below])}. Give a file itself to try it." if below else ""
    raise UserError(f"{given} holds no table, and no folder of .txt files for each class.{holds}")


def _require_own_labels(files: list[Path]) -> None:
    """Stops at a file of labels that is paired with a file of texts."""
    names = [file.name for file in files if formats.suffix_of(file) not in formats.SUFFIXES]
    paired = [name for name in names if re.search(r"(^|[._-])labels?([._-]|$)", name.lower())]
    if paired and len(paired) < len(names) <= FEW_FILES:
        raise UserError(f"{paired[0]} seems to hold the labels of another file's lines. {PAIRED_BY_LINE}")


def _passed_over(files: list[Path], folder: Path, given: Path) -> list[str]:
    others = [file.relative_to(folder).as_posix() for file in files if file.suffix.lower() not in image_names.SUFFIXES]
    notes = [f"Passed over in {given}: {_first_few(others)}. To read one, give its own path."] if others else []
    if images := len(files) - len(others):
        notes.append(
            f"{given} also holds {counted(images, 'image')}. Only those that an --image column names are read."
        )
    return notes


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _splits(files: list[Path], folder: Path) -> list[str]:
    """A folder that is called just `test` settles it, then the file's name, then a folder's such as news_test."""
    by_name = [split_in(file.name) for file in files]
    if len(files) > FEW_FILES and sum(map(bool, by_name)) < len(files) / 2:
        by_name = [SPLIT_NAMES.get(uncompressed_name(file).stem.lower(), "") for file in files]
    splits = []
    for file, named in zip(files, by_name, strict=True):
        folders = file.relative_to(folder).parts[:-1]
        exact = (SPLIT_NAMES.get(name.lower(), "") for name in folders)
        splits.append(next(filter(None, [*exact, named, *map(split_in, folders)]), ""))
    return splits


def _heeded_splits(named: set[str], held_out: set[str]) -> set[str]:
    """Names count only if they tell files apart, and leave something to train on."""
    if named & {"train", ""}:
        return named - {""} if (named | held_out) - {"train", ""} else set()
    return {"test"} if named == {"valid", "test"} else set()
