"""Copies a user's files into a dataset's raw folder. The originals are only read."""

import shlex
import shutil
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from PIL import Image

from pipeline.config import Source
from pipeline.datasets import labels
from pipeline.datasets.archives import extract, is_archive
from pipeline.datasets.image_names import SUFFIXES as IMAGE_SUFFIXES
from pipeline.datasets.image_names import ImageFinder, stored_name
from pipeline.datasets.images import FORMATS
from pipeline.datasets.readers.locate import files_below
from pipeline.datasets.readers.table import SPLIT_NAMES, batches, read_file
from pipeline.datasets.tables.formats import SUFFIXES
from pipeline.datasets.tables.table import Table, cell_text
from pipeline.errors import UserError

# The files of each part of a batch: rows, train, valid or test.
Parts = dict[str, list[Path]]


def _copy(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(old, new)


def _require(path: Path) -> None:
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check the path.")


def copy_public(paths: list[Path], folder: Path) -> None:
    for path in paths:
        _require(path)
        if is_archive(path):
            extract(path, folder)
        elif path.is_file():
            _copy(path, folder / path.name)
        else:
            for file in files_below(path):
                _copy(file, folder / path.resolve().name.lstrip(".") / file.relative_to(path))


def sort_files(paths: list[Path], held_out: dict[str, Path], scratch: Path, tables: bool) -> Parts:
    """Opens folders and archives. Files or folders called train and test are taken as those splits."""

    def files(path: Path) -> list[tuple[Path, str]]:
        _require(path)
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
    return parts


def settled(source: Source, parts: Parts, name: str, *, no_fake: bool) -> Source:
    """The source with the labels that mean fake and real, once the flags say enough."""
    files = [file for own in parts.values() for file in own]
    texts = all(file.suffix.lower() == ".txt" for file in files) and len({file.parent for file in files}) > 1
    one_a_class = len({file.stem for file in files if file.stem.lower() not in SPLIT_NAMES}) > 1
    if (not source.text and (source.label or not texts)) or (source.text and not source.label and not one_a_class):
        raise UserError(_suggestion(files, source, name))
    if not source.label and source.text and not source.fake and not no_fake:
        # Without this, January.csv and February.csv would pass for two classes.
        stems = Counter(str(labels.tidy(file.stem)) for file in files)
        if labels.FAKE not in stems:
            advice = "If each file is one class, name the fake one with --fake, or add --no-fake."
            raise UserError(f"{_suggestion(files, source, name)}\n{advice}")
    rows = (row for file in files for row in read_file(file, source, None))
    counts = Counter(label for row in rows if (label := row.labels["label"]) and not row.problem)
    if no_fake or len(counts) < 2:
        return source.model_copy(update={"real": sorted(counts)} if source.fake else {})
    fake, real = labels.settle(counts, source.fake, source.real)
    return source.model_copy(update={"fake": fake, "real": real})


def _suggestion(files: list[Path], source: Source, name: str) -> str:
    table = Table(files[0], sheet=source.sheet, encoding=source.encoding, language=source.language)
    sample = [[cell_text(cell).strip() for cell in row.cells] for row in islice(table, 2000)]
    if not sample:
        return f"{files[0]} has no rows below its header."
    columns = list(zip(*sample, strict=True))
    # A first row that holds a sentence, or a value of its column, is data.
    headless = any(len(title) > 60 or title in cells for title, cells in zip(table.columns, columns, strict=True))
    names = [str(number + 1) for number in range(len(columns))] if headless else table.columns
    numbers = range(len(columns))
    text = max(numbers, key=lambda number: sum(cell.count(" ") + len(cell) / 50 for cell in columns[number]))
    label = min(
        numbers,
        key=lambda number: (
            number == text,
            "label" not in names[number].lower(),
            abs(len(set(columns[number])) - 2.1),
        ),
    )
    flags = [word for column in source.text or [names[text]] for word in ("--text", column)]
    command = ["veriview", "add", name, *map(str, files[:4]), *flags, "--label", source.label or names[label]]
    lines = [f"  {number + 1}. {names[number][:40]!r}, such as {columns[number][0][:60]!r}" for number in numbers]
    return "\n".join([f"Say which columns to read. {files[0].name} has:", *lines[:60], f"Try: {shlex.join(command)}"])


def copy_batch(parts: Parts, source: Source, image_folders: list[Path], folder: Path) -> None:
    earlier = batches(folder)
    batch = folder / f"{int(earlier[-1].name) + 1 if earlier else 1:03}"
    for image_folder in image_folders:
        _require(image_folder)
    if image_folders and not source.image:
        raise UserError("--images needs --image, the column that names each row's images.")
    stored: dict[str, Path] = {}
    names: list[str] = []
    for part, files in parts.items():
        for number, file in enumerate(files):
            # A text file's folder is its label. The number keeps files of one name apart.
            inside = Path(file.name) if source.text else Path(file.parent.name, file.name)
            target = batch / part / inside
            _copy(file, batch / part / str(number) / inside if target.exists() else target)
            if source.image:
                for row in read_file(file, source, ImageFinder(image_folders or [file.parent])):
                    names += row.images
                    _copy_images(row.images, batch / "images", stored, row.origin)
    if names and not stored and not earlier:
        raise UserError(
            f"No image in the column {source.image!r} was found, such as {names[0][:80]!r}. "
            "Give the folder that holds them with --images."
        )


def _copy_images(images: dict[str, Path | None], folder: Path, stored: dict[str, Path], origin: str) -> None:
    for name, path in images.items():
        if path and (known := stored.get(stored_name(name))):
            if not known.samefile(path):
                raise UserError(f"{origin}: {name!r} means {path} here and {known} elsewhere. Rename one.")
        elif path and _is_image(path):
            stored[stored_name(name)] = path
            _copy(path, folder / stored_name(name))


def _is_image(path: Path) -> bool:
    """A cell can name any file on this machine, and only images are to be taken. A damaged one is audited."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        Image.open(path, formats=FORMATS).close()
    except (OSError, Image.DecompressionBombError):
        return False
    return True
