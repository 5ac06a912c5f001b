"""Hashes of data and of the code that will work on it."""

import dataclasses
import hashlib
import inspect
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.store.code import LIBRARIES, ROOT, library_version, used_code


class Shared[T]:
    """A large input of many units. It is hashed once, and travels to a worker once."""

    def __init__(self, value: T) -> None:
        self.value = value

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.value)


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(part)
    return digest.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.asarray(value, order="C").reshape(-1).view(np.uint8).data
    elif value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield f"{value!r};".encode()
    elif isinstance(value, Shared):
        yield value.digest.encode()
    elif sparse.issparse(value):
        yield from _parts([value.shape, value.data, value.indices, value.indptr])
    elif isinstance(value, dict):
        yield from _parts(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"[%d" % len(value)
        for item in value:
            yield from _parts(item)
    elif inspect.isfunction(value) or inspect.isclass(value):
        yield f"{value.__qualname__}{code_digest(value.__module__, value.__qualname__.split('.')[0])}".encode()
    elif dataclasses.is_dataclass(value):
        # A dataclass counts by its public fields, unless it says what of it can change a result.
        public = {name: item for name, item in vars(value).items() if not name.startswith("_")}
        yield from _parts([type(value), getattr(value, "result_depends_on", public)])
    else:
        raise TypeError(f"A unit cannot take a {type(value).__name__}: it has no fingerprint.")


@cache
def code_digest(module: str, name: str) -> str:
    """Changes with the code that a function or class uses, and with its libraries' versions."""
    sources, libraries = used_code(module, name)
    return fingerprint([sources, [library_version(library) for library in libraries]])


def installation() -> dict[str, str]:
    """What must be the same on every machine of a run."""
    files = sorted(path for path in (ROOT / "pipeline").rglob("*.py") if "_template" not in path.parts)
    code = fingerprint([(path.relative_to(ROOT).as_posix(), file_digest(path)) for path in files])
    return {"pipeline": code} | {name: library_version(name).split("+")[0] for name in LIBRARIES}
