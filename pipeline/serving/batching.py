"""Scores the requests that are waiting as one batch, on one thread, as views keep state between calls."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from fastapi import HTTPException

from pipeline.datasets.rows import Row
from pipeline.predicting.scoring import Result
from pipeline.serving import limits

# Loads are counted in short texts. A batch is closed at this load, so that its first request is not kept waiting.
BATCH_LOAD = 256
CHARACTERS_PER_LOAD, IMAGE_LOAD, EXPLANATION_LOAD = 4000, 8, 32


def overloaded() -> HTTPException:
    return HTTPException(503, "The service has more work than it can take. Try again shortly.", {"Retry-After": "1"})


@dataclass
class _Job:
    rows: list[Row]
    explained: bool
    results: asyncio.Future[list[Result]] = field(default_factory=asyncio.Future)
    arrived: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        load = sum(1 + len(row.text) // CHARACTERS_PER_LOAD + IMAGE_LOAD * len(row.images) for row in self.rows)
        self.load = load * (EXPLANATION_LOAD if self.explained else 1)


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last one was being scored."""

    def __init__(self, score: Callable[[list[Row], bool], list[Result]]) -> None:
        self._score = score
        self._thread = ThreadPoolExecutor(1, "scoring")
        self._waiting: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.waiting_load = 0

    async def score(self, rows: list[Row], explained: bool) -> list[Result]:
        job = _Job(rows, explained)
        if self._waiting and (
            self.waiting_load + job.load > limits.WAITING_ITEMS
            or job.arrived - self._waiting[0].arrived > limits.WAITING_SECONDS
        ):
            raise overloaded()
        self._waiting.append(job)
        self.waiting_load += job.load
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(job.results)

    def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        load, explained = 0, self._waiting[0].explained
        while self._waiting and load < BATCH_LOAD and self._waiting[0].explained == explained:
            batch.append(self._waiting.popleft())
            load += batch[-1].load
        self.waiting_load -= load
        return batch

    async def _work(self) -> None:
        while self._waiting:
            batch = self._next_batch()
            rows = [row for job in batch for row in job.rows]
            results = iter(await asyncio.wrap_future(self._thread.submit(self._score, rows, batch[0].explained)))
            for job in batch:
                job.results.set_result([next(results) for _ in job.rows])
