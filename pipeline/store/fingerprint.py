"""Hashes of data and of the code that will work on it."""

import ast
import dataclasses
import hashlib
import inspect
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from scipy import sparse

ROOT = Path(__file__).parents[2]
# Import name to distribution, for the libraries whose version can change a result.
LIBRARIES = {
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "sentence_transformers": "sentence-transformers",
    **{
        name: name
        for name in (
            *("numpy", "scipy", "torch", "torchvision", "timm", "transformers"),
            *("gensim", "simplemma", "stopwordsiso", "rjieba"),
        )
    },
}
T = TypeVar("T")


class Shared(Generic[T]):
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
        yield f"{value.__qualname__}{code_digest(value.__module__)}".encode()
    elif dataclasses.is_dataclass(value):
        yield from _parts([type(value), {name: item for name, item in vars(value).items() if name[0] != "_"}])
    else:
        raise TypeError(f"A unit cannot take a {type(value).__name__}: it has no fingerprint.")


def source_file(module: str) -> Path:
    return ROOT / f"{module.replace('.', '/')}.py"


@cache
def _syntax(module: str) -> ast.Module:
    return ast.parse(source_file(module).read_bytes())


@cache
def _imports(module: str) -> frozenset[str]:
    """Every dotted name that a module of ours imports, inside functions too."""
    if not source_file(module).is_file():
        return frozenset()
    names: set[str] = set()
    for node in ast.walk(_syntax(module)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, [module.rsplit(".", node.level)[0] if node.level else "", node.module]))
            names.update([base, *(f"{base}.{alias.name}" for alias in node.names)])
    return frozenset(names)


def reachable(module: str) -> set[str]:
    """The module, and all that it imports directly or through other modules of ours."""
    found, waiting = {module}, [module]
    while waiting:
        fresh = _imports(waiting.pop()) - found
        found |= fresh
        waiting.extend(fresh)
    return found


@cache
def library_version(name: str) -> str:
    return version(LIBRARIES[name])


@cache
def code_digest(module: str) -> str:
    """Changes with the code that the module can reach and with its libraries, but not with comments or layout."""
    names = sorted(reachable(module))
    sources = [(name, ast.unparse(_syntax(name))) for name in names if source_file(name).is_file()]
    libraries = sorted({name.split(".")[0] for name in names} & LIBRARIES.keys())
    return fingerprint([sources, [library_version(name) for name in libraries]])


def installation() -> dict[str, str]:
    """What must be the same on every machine of a run."""
    files = sorted(path for path in (ROOT / "pipeline").rglob("*.py") if "_template" not in path.parts)
    code = fingerprint([(path.relative_to(ROOT).as_posix(), file_digest(path)) for path in files])
    return {"pipeline": code} | {name: library_version(name).split("+")[0] for name in LIBRARIES}
