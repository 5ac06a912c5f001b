"""The Dask side of the executor. It is imported only when compute.scheduler is set."""

import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from dask import config
from distributed import Client, Future, KilledWorker, wait

from pipeline.config import Compute
from pipeline.device import Hardware, hardware_in
from pipeline.errors import UserError, reason
from pipeline.store.fingerprint import Shared, installation
from pipeline.store.units import Failure, Unit
from pipeline.worker import SAME_CODE, Task, require_same, take

# Units in flight for each worker thread: enough to hide the round trip, few enough to bound memory.
QUEUED = 8
# How many of the most recently used inputs stay on the cluster.
KEPT = 64
KEPT_WORK = "finished work is kept"


class Cluster:
    def __init__(self, settings: Compute) -> None:
        self.settings, self.address = settings, str(settings.scheduler)
        self.installation = installation()
        self.shared: dict[str, Future] = {}
        self.stuck_since: dict[str, float] = {}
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
        try:
            identity = partial(self.client.scheduler.identity, n_workers=-1)
            workers = self.client.sync(identity, callback_timeout=self.settings.timeout)["workers"]
        except OSError:  # a time-out too
            raise self._scheduler_lost() from None
        return {name: facts for name, facts in workers.items() if not gpu or facts["resources"].get("GPU")}

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise self._scheduler_lost()

    def _scheduler_lost(self) -> UserError:
        return UserError(f"The Dask scheduler at {self.address} went away. Start it and run again: {KEPT_WORK}.")

    def _require_progress(self, running: dict[Future, tuple[int, Unit]]) -> None:
        """Stops the run if it waits on a worker that has stayed paused, which Dask itself would do for ever."""
        workers = self._await_workers(gpu=all(_needs_gpu(unit) for _, unit in running.values()))
        stuck = [name for name, facts in workers.items() if _is_stuck(facts)]
        if stuck and len(stuck) < len(workers):
            ours = {future.key for future in [*running, *self.shared.values()]}
            stuck = [name for name, keys in self.client.processing(stuck).items() if ours.intersection(keys)]
        self.stuck_since = {name: self.stuck_since.get(name, time.monotonic()) for name in stuck}
        for name, since in self.stuck_since.items():
            if time.monotonic() - since > self.settings.timeout:
                used, limit = workers[name]["metrics"]["memory"] / 1e9, workers[name]["memory_limit"] / 1e9
                raise UserError(
                    f"The worker at {name} has been paused for {self.settings.timeout:g} s, holding {used:.1f} GB "
                    f"of its limit of {limit:.1f} GB. Start it with a higher --memory-limit and run again: {KEPT_WORK}."
                )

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
            from pipeline.worker import installation_at_start

            return installation_at_start()

        for worker, theirs in self.client.run(describe, on_error="return").items():
            if isinstance(theirs, BaseException):
                raise UserError(f"The worker at {worker} cannot run Veriview ({reason(theirs)}). {SAME_CODE}")
            require_same(self.installation, theirs, f"The worker at {worker}")

    def choose(self) -> tuple[Hardware, str]:
        """A GPU if a worker offers one, and the fastest precision that all the suitable workers have."""
        asked = self.settings.device
        gpu = asked != "cpu" and bool(self._workers(gpu=True))
        device = asked if asked != "auto" else "cuda" if gpu else "cpu"
        workers = list(self._await_workers(gpu))
        found = self.client.run(take, device, self.settings.precision, workers=workers, on_error="return")
        for worker, answer in found.items():
            if isinstance(answer, BaseException):
                raise UserError(f"The worker at {worker} cannot compute. {answer}")
        precisions = {hardware.precision for hardware in found.values()}
        hardware = Hardware(device, precisions.pop() if len(precisions) == 1 else "float32")
        why = "as asked" if asked != "auto" else f"as {'a' if gpu else 'no'} worker offers a GPU resource"
        return hardware, f"the cluster's {'GPUs' if gpu else 'CPUs'} in {hardware.precision}, {why}"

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
                self._require_progress(running)
                continue
            except BaseException:
                self._require_scheduler()
                raise
            self.stuck_since.clear()
            for future in done:
                yield running.pop(future)[0], self._result(future, tolerant)

    def _submit(self, unit: Unit, threads: int, tolerant: bool) -> Future:
        shared = {name: self._send(item) for name, item in unit.arguments.items() if isinstance(item, Shared)}
        rest = {name: item for name, item in unit.arguments.items() if name not in shared}
        unpack = _packed(Task(self.installation, Unit(unit.function, rest), list(shared), threads, tolerant))

        # Defined here so that it travels by value.
        def unit_of_work(*inputs: object) -> object:
            return unpack().run(inputs)

        resources = {"GPU": 1} if _needs_gpu(unit) else None
        return self.client.submit(unit_of_work, *shared.values(), pure=False, resources=resources)

    def _send(self, item: Shared) -> Future:
        known = self.shared.pop(item.digest, None)
        self.shared[item.digest] = known or self.client.submit(_packed(item), key=f"input-{item.digest}")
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


def _packed(value: object) -> Callable[[], Any]:
    """A function that gives the value back. The scheduler opens whatever it is sent, and would otherwise need our
    code and libraries to do so. Arrays are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    outline = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return partial(pickle.loads, outline, buffers=[np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])


def _needs_gpu(unit: Unit) -> bool:
    hardware = hardware_in(unit.arguments)
    return hardware is not None and hardware.kind == "cuda"


def _is_stuck(facts: dict[str, Any]) -> bool:
    """Dask pauses a worker that nears its memory limit. It finishes what it is running, and may then recover."""
    return facts["status"] == "paused" and not facts["metrics"]["task_counts"].get("executing")
