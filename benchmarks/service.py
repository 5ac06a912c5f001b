"""`veriview serve` under 16 clients that send one post a request: against a plain FastAPI route, and in a soak."""

import json
import math
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.predict import backbone_share, held_out_items
from benchmarks.roberta_peer import ROUTES
from benchmarks.timing import Row
from pipeline import layout
from pipeline.config import Params
from pipeline.predicting.public import Detector

CLIENTS, TARGET = 16, 3
SOAK, SOAK_ROUNDS, MOST_GROWTH = 100_000, 10, 1.05
# A backbone's sums are rounded differently in batches of another size.
ROUNDING = 1e-4


class Load(NamedTuple):
    answers: list[dict[str, Any] | None]  # None for a refusal
    rate: float
    p99: float
    cpu_seconds: float  # the server's

    def __str__(self) -> str:
        cpu = 1000 * self.cpu_seconds / len(self.answers)
        return f"{self.rate:,.1f} a second, 99th percentile {1000 * self.p99:,.0f} ms, {cpu:.2f} CPU ms each"


class Server(NamedTuple):
    process: psutil.Popen
    port: int

    def load(self, route: str, texts: Sequence[str]) -> Load:
        answers: list[dict[str, Any] | None] = [None] * len(texts)
        latencies, waiting = np.zeros(len(texts)), iter(range(len(texts)))

        def client(_: int) -> None:
            with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
                for item in waiting:
                    body, sent = json.dumps({"items": [{"text": texts[item]}]}).encode(), time.perf_counter()
                    connection.request("POST", route, body, {"Content-Type": "application/json"})
                    answers[item] = json.load(connection.getresponse()).get("items", [None])[0]
                    latencies[item] = time.perf_counter() - sent

        start, cpu = time.perf_counter(), sum(self.process.cpu_times()[:2])
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, range(CLIENTS)))
        rate = len(texts) / (time.perf_counter() - start)
        return Load(answers, rate, float(np.quantile(latencies, 0.99)), sum(self.process.cpu_times()[:2]) - cpu)


@contextmanager
def _started(*words: str | Path) -> Iterator[Server]:
    # With -P, the code is the checkout's and not the workspace's copy.
    process = psutil.Popen([sys.executable, "-P", "-m", *words], stdout=subprocess.PIPE, text=True)
    try:
        if not (address := re.search(r":(\d+),", process.stdout.readline())):
            raise RuntimeError(f"{words} did not start.")
        yield Server(process, int(address[1]))
    finally:
        process.terminate()
        process.wait()


def _differing(answers: list[dict[str, Any] | None], expected: list[dict[str, Any]]) -> int:
    def is_same(given: Any, value: Any) -> bool:
        return given == value or (type(given) is type(value) is float and math.isclose(given, value, abs_tol=ROUNDING))

    pairs = zip(answers, expected, strict=True)
    return sum(not (answer and all(is_same(answer[name], row[name]) for name in row)) for answer, row in pairs)


def _expected(model: Path, texts: list[str]) -> list[dict[str, Any]]:
    return Detector.load(model).predict(texts).drop("text").to_dicts()


def run(params: Params, most_items: int | None) -> Iterator[Row]:
    with _started("benchmarks.roberta_peer") as peer:
        for name in params.datasets:
            model, texts = layout.MODELS / name / "label", held_out_items(name, most_items or 1000)["text"].to_list()
            with _started("pipeline", "serve", model, "--port", "0") as server:
                server.load("/predict", texts[:CLIENTS]), peer.load(ROUTES[0], texts[:2])
                ours = server.load("/predict", texts)
            theirs = [peer.load(route, texts) for route in ROUTES]
            best, differing = max(theirs, key=lambda load: load.rate), _differing(ours.answers, _expected(model, texts))
            note = f"{len(texts):,} requests: {ours}, against {best}; {differing} answers differ from predict's"
            holds = ours.p99 < min(load.p99 for load in theirs) and not differing
            yield Row(f"The service on {name}", ours.rate / best.rate, TARGET, note, holds)


def soak(params: Params) -> Iterator[Row]:
    """On the dataset whose detector asks a backbone least. No two texts are the same, so that a cache would grow."""
    models = {name: layout.MODELS / name / "label" for name in params.datasets}
    name = min(models, key=lambda name: backbone_share(Detector.load(models[name])))
    posts, size = held_out_items(name, None)["text"].to_list(), SOAK // SOAK_ROUNDS
    differing, megabytes = 0, []
    with _started("pipeline", "serve", models[name], "--port", "0") as server:
        for start in range(0, SOAK, size):
            texts = [f"{posts[number % len(posts)]} {number}" for number in range(start, start + size)]
            load = server.load("/predict", texts)
            megabytes.append(server.process.memory_info().rss / 1e6)
            differing += _differing(load.answers, _expected(models[name], texts))
    note = (
        f"{name}; {differing} lost or unlike predict's; {megabytes[0]:.0f} MB after {size:,} and "
        f"{megabytes[-1]:.0f} MB at the end; the last {size:,}: {load}"
    )
    ratio = MOST_GROWTH * megabytes[0] / max(megabytes)
    yield Row(f"{MOST_GROWTH} over the growth of memory in {SOAK:,} requests", ratio, 1, note, not differing)
