"""A dataset is built beside the old one and then swapped in, so that a stop at any moment leaves one or the other."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline import layout
from pipeline.cli import workspace
from pipeline.cli.signals import uninterrupted, unwinding
from pipeline.errors import UserError
from pipeline.store.atomic import remove, write_text
from pipeline.store.ownership import not_in_cache, set_aside

PREFIX = ".adding-"
LOCK = Path(".dvc/tmp/veriview-add.lock")
IGNORED = layout.RAW / ".gitignore"


@dataclass
class Draft:
    """`scratch` holds new/NAME and params.yaml, and once the swap has begun old/NAME."""

    scratch: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.scratch / "new" / self.name

    @property
    def home(self) -> Path:
        return layout.RAW / self.name

    @property
    def _previous(self) -> Path:
        return self.scratch / "old" / self.name

    def copy_home(self) -> None:
        shutil.copytree(self.home, self.folder, copy_function=_link_or_copy, dirs_exist_ok=True)

    def install(self, params: Any) -> None:
        """Swaps the data and its parameters in, and tracks them. If a step fails, everything is put back."""
        pointer = self.home.with_suffix(".dvc")
        before = {path: path.read_bytes() if path.exists() else None for path in (pointer, IGNORED, layout.PARAMS)}
        workspace.write_params(params, self.scratch)
        with uninterrupted():
            try:
                self._keep_from_git()
                self._previous.parent.mkdir()
                self._swap()
                workspace.tool("dvc", "add", self.home)
                # Users edit raw data, and an edit to a linked file would damage DVC's cache.
                workspace.tool("dvc", "unprotect", self.home)
                workspace.tool("git", "add", pointer, IGNORED, layout.PARAMS)
            except BaseException:
                self._undo(before)
                raise

    def _keep_from_git(self) -> None:
        """DVC would add this line too, but only once the texts had been lying there for a while."""
        lines = IGNORED.read_text().splitlines() if IGNORED.exists() else []
        if f"/{self.name}" not in lines:
            write_text(IGNORED, "\n".join([*lines, f"/{self.name}", ""]))

    def _swap(self) -> None:
        """The data is away while the parameters change, so that it is never read with another's."""
        if os.path.lexists(self.home):
            self.home.rename(self._previous)
        if (self.scratch / layout.PARAMS).exists():
            (self.scratch / layout.PARAMS).replace(layout.PARAMS)
        self.folder.rename(self.home)

    def _undo(self, before: dict[Path, bytes | None]) -> None:
        if not self.folder.exists():
            self.home.rename(self.folder)
        for path, content in before.items():
            remove(path) if content is None else path.write_bytes(content)
        if os.path.lexists(self._previous):
            self._previous.rename(self.home)
        remove(self._previous.parent)

    def finish_swap(self) -> None:
        """For a command that was killed between two of its renames."""
        if self._previous.parent.exists() and self.folder.exists() and not self.home.exists():
            self._swap()

    def discard(self) -> None:
        if os.path.lexists(self._previous):
            why = f"{self.home} was replaced, and DVC's cache has no copy"
            set_aside(not_in_cache(self._previous), why)
        remove(self.scratch)


def _link_or_copy(old: str, new: str) -> None:
    try:
        os.link(old, new)
    except OSError:
        shutil.copyfile(old, new)


@contextmanager
def only_writer() -> Iterator[None]:
    """Keeps other `add` commands out, and clears up after any that was killed."""
    try:
        lock = FileLock(LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError("Another `veriview add` is running in this workspace. Wait for it to finish.") from None
    with lock:
        for scratch in layout.RAW.glob(f"{PREFIX}*"):
            left = Draft(scratch, scratch.name.partition("@")[2])
            left.finish_swap()
            left.discard()
        yield


@contextmanager
def drafting(name: str) -> Iterator[Draft]:
    layout.RAW.mkdir(parents=True, exist_ok=True)
    with unwinding():
        draft = Draft(layout.RAW / Path(tempfile.mkdtemp(f"@{name}", PREFIX, layout.RAW)).name, name)
        try:
            write_text(draft.scratch / ".gitignore", "*\n")
            draft.folder.mkdir(parents=True)
            yield draft
        except UserError as error:
            # The draft will be gone, and the user knows a file by its own name.
            raise UserError(str(error).replace(f"{draft.folder}{os.sep}", "")) from None
        finally:
            with uninterrupted():
                draft.discard()
