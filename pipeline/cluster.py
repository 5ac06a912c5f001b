"""The Dask side of the executor. It is imported only when compute.scheduler is set."""

import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from dask import config
from distributed import Client, Future, KilledWorker, wait

from pipeline.config import Compute
from pipeline.device import Hardware, detect
from pipeline.errors import UserError, reason
from pipeline.store.fingerprint import Shared, installation
from pipeline.store.units import Failure, Unit, call

# Units in flight for each worker thread: enough to hide the round trip, few enough to bound memory.
QUEUED = 8
# How many of the most recently used inputs stay on the cluster.
KEPT = 64
SAME_CODE = "Start each worker with PYTHONPATH set to a copy of this workspace, and the same libraries."


class Cluster:
    def __init__(self, settings: Compute) -> None:
        self.settings, self.address = settings, str(settings.scheduler)
        self.installation = installation()
        self.shared: dict[str, Future] = {}
        self.client = self._connect()
        try:
            self._await_workers(gpu=settings.device.startswith("cuda"))
            self._check_workers()
        except UserError:
            self.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            self.client.close(timeout=2)

    def _connect(self) -> Client:
        # Large inputs go through the scheduler on purpose: it can then give them again to a new worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        config.set({"distributed.comm.timeouts.connect": self.settings.timeout})
        is_file = self.address.endswith(".json")
        if is_file and not Path(self.address).is_file():
            raise UserError(f"compute.scheduler names the scheduler file {self.address}, which does not exist.")
        try:
            return Client(
                **{"scheduler_file" if is_file else "address": self.address},
                timeout=self.settings.timeout,
                set_as_default=False,
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UserError(
                f"No Dask scheduler answered at {self.address} within {self.settings.timeout:g} s "
                f"({reason(error)}). Start it, or empty compute.scheduler to run on this machine."
            ) from None

    def _workers(self, gpu: bool) -> dict[str, Any]:
        self._require_scheduler()
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {name: facts for name, facts in workers.items() if not gpu or facts["resources"].get("GPU")}

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise UserError(f"The Dask scheduler at {self.address} went away. Finished work is kept.")

    def _await_workers(self, gpu: bool) -> dict[str, Any]:
        deadline = time.monotonic() + self.settings.timeout
        while not (workers := self._workers(gpu)):
            if time.monotonic() > deadline:
                raise UserError(
                    f"The Dask scheduler at {self.address} had no worker{' with a GPU resource' * gpu} for "
                    f"{self.settings.timeout:g} s. Start one with `dask worker{' --resources GPU=1' * gpu}`."
                )
            time.sleep(0.2)
        return workers

    def _check_workers(self) -> None:
        # Defined here so that it travels by value, and runs on a worker that lacks the package too.
        def describe() -> Any:
            from pipeline.cluster import _installation_at_start

            return _installation_at_start()

        for worker, theirs in self.client.run(describe, on_error="return").items():
            if isinstance(theirs, BaseException):
                raise UserError(f"The worker at {worker} cannot run Veriview ({reason(theirs)}). {SAME_CODE}")
            _require_same(self.installation, theirs, f"The worker at {worker}")

    @cached_property
    def hardware(self) -> Hardware:
        """A GPU if a worker offers one, and the fastest precision that all the suitable workers have."""
        gpu = self.settings.device != "cpu" and bool(self._workers(gpu=True))
        device = "cuda" if gpu else "cpu"
        workers = list(self._await_workers(gpu))
        found = set(self.client.run(detect, device, self.settings.precision, workers=workers).values())
        return found.pop() if len(found) == 1 else Hardware(device)

    def compute(self, units: Iterable[Unit], threads: int, tolerant: bool) -> Iterator[tuple[int, Any]]:
        waiting = enumerate(units)
        running: dict[Future, tuple[int, Unit]] = {}
        room = QUEUED * sum(facts["nthreads"] for facts in self._await_workers(gpu=False).values())
        while True:
            for position, unit in islice(waiting, room - len(running)):
                running[self._submit(unit, threads, tolerant)] = position, unit
            if not running:
                break
            try:
                with self.client.as_current():
                    done = wait(list(running), timeout=1, return_when="FIRST_COMPLETED").done
            except TimeoutError:
                self._await_workers(gpu=all(_needs_gpu(unit) for _, unit in running.values()))
                continue
            except BaseException:
                self._require_scheduler()
                raise
            for future in done:
                yield running.pop(future)[0], self._result(future, tolerant)

    def _submit(self, unit: Unit, threads: int, tolerant: bool) -> Future:
        arguments = {name: self._send(item) for name, item in unit.arguments.items()}
        return self.client.submit(
            _checked_call,
            _Sealed((self.installation, unit.function, threads, tolerant, list(arguments))),
            *arguments.values(),
            pure=False,
            resources={"GPU": 1} if _needs_gpu(unit) else None,
        )

    def _send(self, item: Any) -> "Future | _Sealed":
        if not isinstance(item, Shared):
            return _Sealed(item)
        known = self.shared.pop(item.digest, None)
        self.shared[item.digest] = known or self.client.submit(_held, _Sealed(item.value), key=f"input-{item.digest}")
        if len(self.shared) > KEPT:
            del self.shared[next(iter(self.shared))]
        return self.shared[item.digest]

    def _result(self, future: Future, tolerant: bool) -> Any:
        try:
            return future.result()
        except KilledWorker:
            why = "Every worker that tried this unit died, most often for lack of memory."
            if tolerant:
                return Failure(why)
            raise UserError(why) from None
        except BaseException:
            self._require_scheduler()
            raise


class _Sealed:
    """Keeps Dask from searching a value for tasks and rebuilding its dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _held(sealed: _Sealed) -> _Sealed:
    return sealed


def _needs_gpu(unit: Unit) -> bool:
    return any(isinstance(item, Hardware) and item.kind == "cuda" for item in unit.arguments.values())


_installation_at_start = cache(installation)


def _require_same(ours: dict[str, str], theirs: dict[str, str], who: str) -> None:
    if differing := [name for name in ours if ours[name] != theirs.get(name)]:
        raise UserError(f"{who} runs other code than this workspace: {', '.join(differing)}. {SAME_CODE}")


def _checked_call(task: _Sealed, *arguments: _Sealed) -> Any:
    """Checks again, because a worker may join in mid-run."""
    expected, function, threads, tolerant, names = task.value
    _require_same(expected, _installation_at_start(), "A worker")
    values = {name: sealed.value for name, sealed in zip(names, arguments, strict=True)}
    return call(function, threads, tolerant, **values)
