"""Units of work, and the cache that lets a killed run resume."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from pipeline.errors import reason
from pipeline.store.claims import claim
from pipeline.store.fingerprint import Shared, fingerprint
from pipeline.store.memory import reusing_memory
from pipeline.store.state import DamagedError, load_state, save_state


@dataclass
class Unit:
    """A pure function and its arguments. The result is plain data."""

    function: Callable[..., Any]
    arguments: dict[str, Any]

    @cached_property
    def key(self) -> str:
        return fingerprint([self.function, self.arguments])

    def unwrapped(self) -> dict[str, Any]:
        return {name: item.value if isinstance(item, Shared) else item for name, item in self.arguments.items()}


@dataclass
class Failure:
    """Stands for the result of a unit that raised. It is never cached."""

    reason: str


def call(function: Callable[..., Any], threads: int, tolerant: bool, /, **arguments: Any) -> Any:
    """Runs a unit, here or on a worker. `threads` is 0 to leave the libraries' own setting."""
    try:
        with reusing_memory(), threadpool_limits(threads) if threads else nullcontext():
            return function(**arguments)
    except Exception as error:
        if not tolerant:
            raise
        return Failure(reason(error))


@dataclass
class UnitCache:
    folder: Path

    def path(self, unit: Unit) -> Path:
        return claim(self.folder / unit.function.__name__ / f"{unit.key}.safetensors")

    def get(self, unit: Unit) -> Any:
        """The unit's result, or None if it is absent or damaged."""
        try:
            return load_state(self.path(unit))
        except (FileNotFoundError, DamagedError):
            return None

    def put(self, unit: Unit, result: Any) -> None:
        save_state(self.path(unit), result)
