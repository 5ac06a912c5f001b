"""The routes."""

from functools import partial
from types import GenericAlias
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, create_model
from starlette.types import ASGIApp

from pipeline import __version__
from pipeline.detector.model import Detector
from pipeline.errors import UserError
from pipeline.predicting.columns import trained_source
from pipeline.predicting.scoring import result_columns
from pipeline.serving.batching import Batcher
from pipeline.serving.guard import Guard
from pipeline.serving.metrics import Metrics
from pipeline.serving.schema import Health, Query, Refusal
from pipeline.serving.scorer import FAILED, score_batch


def make_app(detector: Detector, health: Health, token: str | None) -> ASGIApp:
    # The pages that show the schema would load scripts from another site.
    app = FastAPI(title="Veriview", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(400)(_unreadable)
    batcher = Batcher(partial(score_batch, detector))
    metrics = Metrics(detector, lambda: batcher.waiting_load)
    source = trained_source(detector)
    columns = [*source.column, *source.slice]

    @app.post("/predict", response_model=_answer(detector), responses={"default": {"model": Refusal}})
    async def predict(query: Query) -> Response:
        """One result for each item, in their order. An item that cannot be scored says why in `error`."""
        try:
            rows = [item.row(columns) for item in query.items]
        except UserError as error:
            raise HTTPException(422, str(error)) from None
        results = await batcher.score(rows, query.explain)
        metrics.count(results)
        if rows and all(row.problem for row in rows):
            raise HTTPException(422, f"items.0: {rows[0].problem}.")
        if rows and all(result.columns["error"] == FAILED for result in results):
            raise HTTPException(500, "The service failed on these items. Its log says where.")
        return JSONResponse({"items": [result.columns for result in results]})

    @app.get("/health")
    async def healthy() -> Health:
        """The service starts only once the detector has passed its self-check."""
        return health

    @app.get("/metrics", response_class=Response)
    async def counts() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    _declare_columns(app.openapi(), columns)
    if token:
        _declare_token(app.openapi())
    return metrics.timing(Guard(app, token))


def _answer(detector: Detector) -> type[BaseModel]:
    """For the schema alone: results are sent as they are."""
    always = result_columns(detector)
    fields: dict[str, Any] = {
        name: (kind | None, ... if name in always else None) for name, kind in result_columns(detector, True).items()
    }
    results: Any = GenericAlias(list, create_model("Result", **fields))
    return create_model("Answer", items=(results, ...))


def _declare_columns(schema: dict[str, Any], columns: list[str]) -> None:
    field = schema["components"]["schemas"]["Item"]["properties"]["columns"]
    field["properties"] = dict.fromkeys(columns, field["additionalProperties"])
    field["additionalProperties"] = False


def _declare_token(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    schema["paths"]["/health"]["get"]["security"] = []


def _invalid(_: Request, error: RequestValidationError) -> Response:
    """The first mistake alone. FastAPI's own answer lists them all, each with a copy of its input."""
    mistake = error.errors()[0]
    place = ".".join(str(part)[:80] for part in mistake["loc"][1:] if part != "str")
    if mistake["type"] == "json_invalid":
        detail = f"The body is not JSON. {mistake['ctx']['error'].removesuffix(' at')} at character {place}."
    elif mistake["type"] == "extra_forbidden":
        detail = f"{place} is not a field. A request has items and explain, and an item has text, images and columns."
    else:
        detail = f"{place or 'The body'}: {mistake['msg'].removeprefix('Value error, ')}."
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)


def _unreadable(_: Request, error: Exception) -> Response:
    return JSONResponse(
        {"detail": "The body is not JSON in UTF-8, or nests too deeply, or has too long a number."}, 422
    )
