"""Units of work, and the cache that lets a killed run resume."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from pipeline.errors import UserError, reason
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
        with reusing_memory(), _limited_to(threads) if threads else nullcontext():
            return function(**arguments)
    except Exception as error:
        if tolerant:
            return Failure(reason(error))
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which a unit may never have imported
            raise UserError(
                f"The GPU ran out of memory in {function.__name__}. Lower the batch size or the model's size, or "
                "set compute.device to cpu. Finished work is kept."
            ) from None
        raise


@contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    with ExitStack() as limits:
        # torch's MKL is linked in, out of threadpoolctl's reach, and Dask starts a worker with it set to one thread.
        if (torch := sys.modules.get("torch")) and (before := torch.get_num_threads()) != threads:
            torch.set_num_threads(threads)
            limits.callback(torch.set_num_threads, before)
        limits.enter_context(threadpool_limits(threads))
        yield


@dataclass
class UnitCache:
    folder: Path

    def path(self, unit: Unit) -> Path:
        return claim(self.folder / unit.function.__name__ / f"{unit.key}.safetensors")

    def get(self, unit: Unit) -> Any:
        """The unit's result, or None if it is absent or damaged."""
        try:
            return load_state(self.path(unit))
        except FileNotFoundError, DamagedError:
            return None

    def put(self, unit: Unit, result: Any) -> None:
        save_state(self.path(unit), result)
