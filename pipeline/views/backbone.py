"""A frozen pretrained network, named so exactly that its output can be cached."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from pipeline.device import Hardware
from pipeline.errors import UserError, reason
from pipeline.matrices import Ragged
from pipeline.store.fingerprint import file_digest, fingerprint
from pipeline.views.hub_cache import commit_of, split_pin


@dataclass(frozen=True)
class Backbone:
    """Subclasses load the network and run one batch. Inputs are texts, or the bytes of images."""

    model: str
    revision: str
    # Where the files are, if a detector carries them. It is no part of the output's identity.
    _packed: str | None = field(default=None, compare=False)

    # About this much `cost` makes a shard: what a killed run loses.
    shard_cost: ClassVar[int]

    def __post_init__(self) -> None:
        # So that pinning the revision that was in use reads nothing again.
        object.__setattr__(self, "model", split_pin(self.model)[0])

    def cost(self, item: Any) -> int:
        raise NotImplementedError

    def encode(self, inputs: Sequence[Any], hardware: Hardware) -> tuple[Ragged, np.ndarray]:
        """Each input's rows, and whether it was cut short."""
        raise NotImplementedError

    @property
    def outputs(self) -> Sequence[Backbone]:
        """This one, and then any others of the same network whose output its pass gives at no cost."""
        return [self]

    def encode_outputs(self, inputs: Sequence[Any], hardware: Hardware) -> list[tuple[Ragged, np.ndarray]]:
        """What each of `outputs` would encode."""
        return [self.encode(inputs, hardware)]

    def output_bytes(self, inputs: Sequence[Any]) -> int:
        """The room that the output will take, or 0 where that is not known beforehand."""
        return 0

    def pack(self, folder: Path) -> None:
        """Writes what is needed to load the network with no hub."""
        raise NotImplementedError


class Runner(Protocol):
    """Runs a backbone over texts or image paths: directly, or through the cache and the executor."""

    def __call__(self, backbone: Backbone, inputs: Sequence[Any]) -> tuple[Ragged, np.ndarray]: ...


def unloadable(model: str, error: BaseException | str) -> UserError:
    return UserError(
        f"The model {model!r} cannot be loaded ({error if isinstance(error, str) else reason(error)}). Check its "
        "name and your connection, or download it elsewhere and give its folder in params.yaml."
    )


def local_path(model: str) -> Path | None:
    path = Path(model).expanduser()
    return path if path.exists() else None


def local_files(path: Path) -> list[Path]:
    """A local model's files, without the records that git and the hub's client keep inside its folder."""
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    return [file for file in files if file.is_file() and not {".git", ".cache"} & set(file.relative_to(path).parts)]


def local_revision(path: Path) -> str:
    return fingerprint([file_digest(file) for file in local_files(path)])


def revision_of(model: str) -> str:
    """The hub's commit for a name or for `name@revision`, or a hash of the local files."""
    if path := local_path(model):
        return local_revision(path)
    try:
        return commit_of(model)
    except Exception as error:
        raise unloadable(model, error) from None
