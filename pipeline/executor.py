"""Runs units, on this machine or on a Dask cluster, and keeps their results."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from pipeline import layout
from pipeline.announcing import announce
from pipeline.config import Compute
from pipeline.device import Hardware, choose, hardware_in
from pipeline.errors import UserError
from pipeline.progress import progress
from pipeline.store.units import Failure, Unit, UnitCache, call

if TYPE_CHECKING:
    from pipeline.cluster import Cluster

# Fewer single-threaded units than this finish sooner than worker processes start.
POOL_FROM = 8


class Executor:
    """Single-threaded units run side by side. The others take `compute.threads` each."""

    def __init__(self, compute: Compute | None = None, work: Path | None = None) -> None:
        self.settings = compute or Compute()
        self.work = work or layout.work()
        self.cache = UnitCache(self.work / "units")

    @cached_property
    def cluster(self) -> Cluster | None:
        if not self.settings.scheduler:
            return None
        try:
            from pipeline.cluster import Cluster
        except ImportError:
            raise UserError("compute.scheduler needs Dask: pip install 'dask[distributed]'.") from None
        return Cluster(self.settings)

    @cached_property
    def _choice(self) -> tuple[Hardware, str]:
        return self.cluster.choose() if self.cluster else choose(self.settings.device, self.settings.precision)

    @property
    def hardware(self) -> Hardware:
        return self._choice[0]

    def _announced(self, units: Iterable[Unit]) -> Iterator[Unit]:
        for unit in units:
            if hardware_in(unit.arguments):
                announce(self._choice[1])
            yield unit

    def compute(
        self, units: Iterable[Unit], *, single_threaded: bool = False, tolerant: bool = False, pool: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """Each unit's position and result, as it finishes. If `tolerant`, an exception becomes a Failure."""
        threads = 1 if single_threaded else self.settings.threads
        units = self._announced(units)
        if self.cluster:
            yield from self.cluster.compute(units, threads, tolerant)
        elif not pool:
            for position, unit in enumerate(units):
                yield position, call(unit.function, threads, tolerant, **unit.unwrapped())
        else:
            calls = (
                delayed(_numbered)(position, unit.function, threads, tolerant, **unit.unwrapped())
                for position, unit in enumerate(units)
            )
            try:
                with parallel_config("loky", inner_max_num_threads=1, mmap_mode="c"):
                    workers = self.settings.workers or cpu_count()
                    yield from Parallel(workers, return_as="generator_unordered", batch_size=1)(calls)
            except BrokenExecutor:
                raise UserError(
                    "A worker process was killed, most often for lack of memory. Lower compute.workers "
                    "and run again: finished work is kept."
                ) from None

    def missing(self, units: Sequence[Unit]) -> list[Unit]:
        return list({unit.key: unit for unit in units if not self.cache.path(unit).exists()}.values())

    def fill(
        self, units: Sequence[Unit], title: str, *, single_threaded: bool = False, tolerant: bool = False
    ) -> dict[str, Failure]:
        """Computes the units that the cache lacks. Returns the failures, by their unit's key."""
        missing, failures = self.missing(units), {}
        if missing:
            pool = single_threaded and len(missing) >= POOL_FROM
            with progress(title, len(missing)) as bar:
                for position, result in self.compute(
                    missing, single_threaded=single_threaded, tolerant=tolerant, pool=pool
                ):
                    if isinstance(result, Failure):
                        failures[missing[position].key] = result
                    else:
                        self.cache.put(missing[position], result)
                    del result
                    bar.update()
        return failures

    def run(
        self, units: Sequence[Unit], title: str, *, single_threaded: bool = False, tolerant: bool = False
    ) -> Iterator[Any]:
        """The results in order, holding only one at a time."""
        failures = self.fill(units, title, single_threaded=single_threaded, tolerant=tolerant)
        for unit in units:
            result = failures.get(unit.key) or self.cache.get(unit)
            if result is None:  # damaged, or deleted meanwhile
                ((_, result),) = self.compute([unit], single_threaded=single_threaded, tolerant=tolerant)
                if not isinstance(result, Failure):
                    self.cache.put(unit, result)
            yield result

    def one(self, unit: Unit, title: str) -> Any:
        return next(self.run([unit], title))


def _numbered(position: int, /, *unit: Any, **arguments: Any) -> tuple[int, Any]:
    return position, call(*unit, **arguments)
