"""Nested plain data as one safetensors file: the arrays as tensors, the rest as JSON in the header."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy import sparse

from pipeline.errors import UserError
from pipeline.store.atomic import replacing


class DamagedError(UserError):
    """The file is not what was written."""


def save_state(path: Path, state: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(state, arrays))
    # One entry, because safetensors writes several in a random order and the file's hash would vary.
    header = {"state": _checksum(outline, arrays) + outline}
    with replacing(path) as draft:
        # safetensors makes a file that only its owner can read, whatever the umask says.
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            save_file(arrays, draft, header)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None
        draft.chmod(usual_mode)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, str, str]]:
    """The file, its checksum and its outline."""
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata()["state"]
            yield file, header[:64], header[64:]
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{path} is damaged: {error}") from None


def load_state(path: Path) -> Any:
    with _opened(path) as (file, checksum, outline):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    if checksum != _checksum(outline, arrays):
        raise DamagedError(f"{path} is damaged: its checksum does not match.")
    return _filled(json.loads(outline), arrays)


def peek(path: Path, name: str) -> Any:
    """An entry that holds no array. The arrays are not read, so the checksum is not compared."""
    with _opened(path) as (_, _, outline):
        return json.loads(outline)[name]


def _checksum(outline: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(outline.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _outline(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"$array": name}
    if sparse.issparse(value):
        return {"$csr": _outline([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, dict):
        return {key: _outline(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _filled(outline: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(outline, list):
        return [_filled(item, arrays) for item in outline]
    if not isinstance(outline, dict):
        return outline
    if "$array" in outline:
        return arrays[outline["$array"]]
    if "$csr" in outline:
        *parts, shape = _filled(outline["$csr"], arrays)
        matrix = sparse.csr_matrix(tuple(parts), shape=tuple(shape))
        matrix.check_format()
        return matrix
    return {key: _filled(item, arrays) for key, item in outline.items()}
