"""Finds the files that the user's paths hold, and the split that each belongs to."""

import tempfile
from pathlib import Path

from pipeline.datasets.archives import extract, is_archive
from pipeline.datasets.readers.locate import files_below
from pipeline.datasets.split_names import SPLIT_NAMES
from pipeline.datasets.tables.formats import SUFFIXES
from pipeline.errors import UserError

# The files of each part of a batch: rows, train, valid or test.
Parts = dict[str, list[Path]]


def require(path: Path) -> None:
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check the path.")


def sort_files(paths: list[Path], held_out: dict[str, Path], scratch: Path, tables: bool) -> tuple[Parts, list[str]]:
    """Opens folders and archives. Files or folders called train and test are taken as those splits.

    Also gives what the user should be told, such as the files that were passed over.
    """

    def files(path: Path) -> list[tuple[Path, str]]:
        require(path)
        if is_archive(path):
            path = extract(path, Path(tempfile.mkdtemp(dir=scratch)))
        if path.is_file():
            return [(path, SPLIT_NAMES.get(path.stem.lower(), ""))]
        below = files_below(path)
        texts = [file for file in below if file.suffix.lower() == ".txt" and file.parent != path]
        found = texts if texts and not tables else [file for file in below if file.suffix.lower() in SUFFIXES]
        if not found:
            raise UserError(f"{path} holds no table, and no folder of .txt files for each class.")
        names = ([part.lower() for part in file.relative_to(path).with_suffix("").parts] for file in found)
        splits = (next((SPLIT_NAMES[name] for name in own if name in SPLIT_NAMES), "") for own in names)
        return list(zip(found, splits, strict=True))

    parts = {split: [file for file, _ in files(path)] for split, path in held_out.items()}
    taken = {file.resolve() for own in parts.values() for file in own}
    given = {file.resolve(): (file, split) for path in paths for file, split in files(path)}
    rest = [entry for file, entry in given.items() if file not in taken]
    by_name = {"train", "test"} <= {split for _, split in rest} | parts.keys()
    for file, split in rest:
        parts.setdefault(split if by_name and split else "rows", []).append(file)
    return parts, []
