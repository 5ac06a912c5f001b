"""From what a cell says to the image files that it means."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from pipeline.items.columns import BLANKS

# Found, so that the user is told why they are not read.
HEIC = {".heic", ".heif"}
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif"} | HEIC
URL_PATH = re.compile(r"(?:https?|file)://[^/?#]*([^?#]*)")
# What labelling tools and upload forms put before a file's own name.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-?[0-9a-f]{4}){0,6}[-_]")
_AFTER_SUFFIX = "|".join(f"(?<={re.escape(suffix)})" for suffix in SUFFIXES)
SEPARATORS = re.compile(rf"[;|,\n]|(?:{_AFTER_SUFFIX})\s+", re.IGNORECASE)


def stored_name(name: str) -> str:
    """The name as a relative path that stays inside its folder. `add` keeps the image under it."""
    if url := URL_PATH.match(name):
        name = unquote(url[1])
    parts = name.replace("\\", "/").replace(":", "").split("/")
    # Git and DVC give dot files a meaning of their own.
    return "/".join(re.sub(r"^\.", "_.", part) for part in parts if part not in ("", "."))


class ImageFinder:
    """Looks in the folders by path, and then anywhere below them by the end of the path."""

    def __init__(self, folders: Sequence[Path], *, contained: bool = False) -> None:
        self.folders, self.contained = folders, contained

    def find(self, cell: str) -> dict[str, Path | None]:
        """Each name in the cell, with its file if there is exactly one that it can mean."""
        cell = cell.strip()
        if cell.casefold() in BLANKS | {"none"}:
            return {}
        names = [name for part in SEPARATORS.split(cell) if (name := part.strip(" \t\r[]\"'"))]
        if names != [cell] and (whole := self._by_path(cell)):
            return {cell: whole}
        found = {name: self.one(name) for name in names if name != "null"}
        if len(found) > 1 and not all(found.values()) and (whole := self._by_ending(cell, strict=True)):
            return {cell: whole}
        return found

    def one(self, name: str) -> Path | None:
        return self._by_path(name) or self._by_ending(name) or self._before_upload(name)

    def _before_upload(self, name: str) -> Path | None:
        original, prefixed = UPLOAD_PREFIX.subn("", stored_name(name).rpartition("/")[2])
        # In a dataset's own folder each image is kept under the whole name that its row gave.
        return self._by_ending(original) if prefixed and not self.contained else None

    def _by_path(self, name: str) -> Path | None:
        forms = [stored_name(name)] if self.contained else [name.replace("\\", "/"), stored_name(name)]
        paths = (folder / form for folder in self.folders for form in forms)
        return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113 - long names raise

    def _by_ending(self, name: str, strict: bool = False) -> Path | None:
        *folders, file = stored_name(name).casefold().split("/")
        if strict and Path(file).suffix not in SUFFIXES:
            return None
        stem = Path(file).stem if Path(file).suffix in SUFFIXES else file
        # The folders that both name must agree: a missing fake/1.jpg is not real/1.jpg.
        matches = [
            (min(len(folders), len(parents)), path)
            for parents, path in self._index.get(file) or self._index.get(stem, [])
            if all(ours == theirs for ours, theirs in zip(reversed(folders), reversed(parents), strict=False))
        ]
        matches = [match for match in matches if match[1].suffix.lower() not in HEIC] or matches
        best = [path for agreement, path in matches if agreement == max(matches)[0]] if len(matches) < 100 else []
        return best[0] if len(best) == 1 else None

    @cached_property
    def _index(self) -> dict[str, list[tuple[list[str], Path]]]:
        """By name and by name without its suffix: each file's folders, and the file."""
        index, seen = defaultdict(list), set()
        for folder in self.folders:
            for parent, children, files in os.walk(folder):
                # A workspace below the folder holds copies, which would make every name ambiguous.
                in_workspace = ".dvc" in children
                children[:] = [name for name in children if name[0] != "." and not (in_workspace and name == "data")]
                parents = [part.casefold() for part in Path(parent).relative_to(folder).parts]
                for path in (Path(parent, file) for file in sorted(files)):
                    if path.suffix.lower() in SUFFIXES and path.absolute() not in seen:
                        seen.add(path.absolute())
                        index[path.name.casefold()].append((parents, path))
                        index[path.stem.casefold()].append((parents, path))
        return index
