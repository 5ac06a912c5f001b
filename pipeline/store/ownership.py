"""Veriview deletes only what it made or what DVC's cache holds. Anything else in its way is moved aside."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pipeline import layout
from pipeline.store.atomic import write_text

NAMED = 3


def not_in_cache(*folders: Path) -> list[Path]:
    """The files below the folders whose content DVC's cache does not hold. A link to a folder counts as a file."""
    from dvc.repo import Repo
    from dvc_data.hashfile.hash import hash_file

    with Repo() as repo:

        def md5(file: Path) -> str:
            # DVC remembers the hash of a file that has not changed, so the features are not read again.
            return str(hash_file(str(file.absolute()), repo.fs, "md5", repo.state)[1].value)

        def is_held(file: Path) -> bool:
            digest = md5(file)
            copy = Path(repo.cache.local.oid_to_path(digest))
            return copy.is_file() and (copy.samefile(file) or md5(copy) == digest)

        return [file for folder in folders for file in _files(folder) if not (file.is_file() and is_held(file))]


def _files(path: Path) -> list[Path]:
    if path.is_dir() and not path.is_symlink():
        return [file for child in sorted(path.iterdir()) for file in _files(child)]
    return [path] if os.path.lexists(path) else []


def set_aside(files: Sequence[Path], why: str) -> Path:
    """Moves files of the workspace to a new folder that nothing clears, and says so. `why` follows "because"."""
    if not files:
        return layout.SET_ASIDE
    # Its own rule, so that these files stay out of git whatever the workspace's .gitignore says.
    write_text(layout.SET_ASIDE / ".gitignore", "*\n")
    made = tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d-%H%M%S}-", dir=layout.SET_ASIDE)
    folder = layout.SET_ASIDE / Path(made).name
    paths = [file.absolute().relative_to(Path.cwd()) for file in files]
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, folder / path)
    more = f" and {len(paths) - NAMED:,} more" if len(paths) > NAMED else ""
    print(f"Moved {', '.join(map(str, paths[:NAMED]))}{more} to {folder}, because {why}.")
    return folder
