"""Copies a user's files into a dataset's raw folder. The originals are only read."""

import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from pipeline.config import Source
from pipeline.datasets.archives import extract, is_archive
from pipeline.datasets.files import Parts, require
from pipeline.datasets.image_names import SUFFIXES as IMAGE_SUFFIXES
from pipeline.datasets.image_names import ImageFinder, stored_name
from pipeline.datasets.readers.cells import read_file
from pipeline.datasets.readers.locate import files_below
from pipeline.datasets.readers.table import OWN_COLUMNS, OWN_IMAGES, batch_files, batch_source, batches, batches_folder
from pipeline.datasets.rows import Row
from pipeline.errors import UserError
from pipeline.items.images import FORMATS
from pipeline.store.atomic import write_json, write_text


def _copy(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(old, new)


def copy_public(paths: list[Path], folder: Path) -> None:
    for path in paths:
        require(path)
        if is_archive(path):
            extract(path, folder)
        elif path.is_file():
            _copy(path, folder / path.name)
        else:
            for file in files_below(path):
                _copy(file, folder / path.resolve().name.lstrip(".") / file.relative_to(path))


def count_labels(files: Iterable[Path], source: Source) -> Counter[str]:
    rows = (row for file in files for row in read_file(file, source, None))
    return Counter(vote for row in rows if not row.problem for vote in row.votes)


def stored_batches(folder: Path, source: Source) -> list[tuple[list[Path], Source]]:
    """Each one's files, and how they are read."""
    found = batches(batches_folder(folder, source))
    return [([file for _, file in batch_files(batch)], batch_source(batch, source)) for batch in found]


def copy_batch(parts: Parts, usual: Source, source: Source, image_folders: list[Path], folder: Path) -> None:
    """`usual` is the dataset's source, and `source` says how these files are read."""
    folder = batches_folder(folder, usual)
    earlier = batches(folder)
    batch = folder / f"{int(earlier[-1].name) + 1 if earlier else 1:03}"
    for image_folder in image_folders:
        require(image_folder)
    if image_folders and not source.image:
        raise UserError("--images needs --image, the column that names each row's images.")
    stored: dict[str, Path] = {}
    for part, files in parts.items():
        for number, file in enumerate(files):
            # With no label column, a file's folder may be its label. The number keeps files of one name apart.
            inside = stored_name(file.name if source.label else f"{file.parent.name}/{file.name}")
            target = batch / part / inside
            _copy(file, batch / part / str(number) / inside if target.exists() else target)
            if source.image:
                for row in read_file(file, source, ImageFinder(image_folders or [file.parent])):
                    _copy_images(row, batch / "images", stored)
    (batch / OWN_IMAGES).touch()
    settings = usual.model_dump()
    if differing := {name: value for name, value in source.model_dump().items() if value != settings[name]}:
        write_json(batch / OWN_COLUMNS, differing)


def _copy_images(row: Row, folder: Path, stored: dict[str, Path]) -> None:
    files = {name: path for name, path in row.images.items() if isinstance(path, Path)}
    for name, path in files.items():
        if known := stored.get(stored_name(name)):
            if not known.samefile(path):
                raise UserError(f"{row.origin}: {name!r} means {path} here and {known} elsewhere. Rename one.")
        else:
            stored[stored_name(name)] = path
            if _is_image(path):
                _copy(path, folder / stored_name(name))
            else:
                # An empty file in its place is reported as unreadable, and not as missing.
                write_text(folder / stored_name(name), "")


def _is_image(path: Path) -> bool:
    """A cell can name any file on this machine, and only images are to be taken. A damaged one is audited."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        Image.open(path, formats=FORMATS).close()
    except OSError, Image.DecompressionBombError:
        return False
    return True
