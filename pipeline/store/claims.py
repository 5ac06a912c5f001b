"""What each stage of each workspace uses in `.work/`, so that `veriview clean` can tell what none of them needs.

A stage's claims are a text file: its workspace, its name, and then a line for each entry of `.work/`.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.store.atomic import remove, write_text

FOLDER = "claims"


@dataclass
class Claims:
    work: Path
    workspace: str  # relative to `work`, so that the two can be moved together
    stage: str
    entries: set[str] = field(default_factory=set)

    @property
    def file(self) -> Path:
        name = hashlib.sha256(f"{self.workspace}\n{self.stage}".encode()).hexdigest()
        return self.work / FOLDER / f"{name}.claims"

    def add(self, path: Path) -> None:
        """Joins the last run's claims at once, so that a stage keeps both while it runs, or if it is killed."""
        entry = os.path.relpath(path, self.work)
        if entry not in self.entries:
            self.entries.add(entry)
            if not self.file.exists():
                self.save()
            with self.file.open("a", encoding="utf-8") as file:
                file.write(f"{entry}\n")

    def save(self) -> None:
        if self.entries:
            write_text(self.file, "\n".join([self.workspace, self.stage, *sorted(self.entries), ""]))
        else:
            remove(self.file)


_running: ContextVar[Claims | None] = ContextVar("claims", default=None)


@contextmanager
def claiming(work: Path, stage: str) -> Iterator[None]:
    """If the block succeeds, what it claimed takes the place of what the stage claimed before."""
    claims = Claims(work, os.path.relpath(Path.cwd(), work.resolve()), stage)
    token = _running.set(claims)
    try:
        yield
        claims.save()
    finally:
        _running.reset(token)


def claim(path: Path) -> Path:
    if claims := _running.get():
        claims.add(path)
    return path


def read_claims(work: Path) -> Iterator[Claims]:
    for file in (work / FOLDER).glob("*.claims"):
        workspace, stage, *entries = file.read_text(encoding="utf-8").splitlines()
        yield Claims(work, workspace, stage, set(entries))
