"""What /metrics counts. No label comes from a request, so the number of series is fixed."""

import time
from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.detector.model import Detector
from pipeline.predicting.scoring import Result

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, detector: Detector, waiting: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("veriview_waiting", "The work that waits, in short texts.", registry=registry).set_function(waiting)
        self.items = Counter("veriview_items", "Items received, scored or not.", registry=registry)
        self.errors = Counter("veriview_item_errors", "Items that could not be scored.", registry=registry)
        # A detector of format 1 cannot tell, and a count of 0 would read as no drift.
        shown_in = registry if detector.familiarity else None
        self.unfamiliar = Counter("veriview_unfamiliar", "Items unlike the training data.", registry=shown_in)
        predictions = Counter("veriview_predictions", "Items given each class.", ["prediction"], registry=registry)
        self.predictions = {name: predictions.labels(name) for name in detector.classes}
        self.latency = Histogram(
            "veriview_request_seconds", "The time to answer /predict.", ["status"], buckets=SECONDS, registry=registry
        )

    def count(self, results: Sequence[Result]) -> None:
        self.items.inc(len(results))
        for result in results:
            self.predictions.get(result.columns["prediction"], self.errors).inc()
            if result.columns.get("unfamiliar"):
                self.unfamiliar.inc()

    def timing(self, app: ASGIApp) -> ASGIApp:
        """Stands outside the guard, so that refusals are counted too."""

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def noting(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.latency.labels(message["status"]).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, noting if scope["path"] == "/predict" else send)

        return timed
