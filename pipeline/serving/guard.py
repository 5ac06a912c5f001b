"""Decides who is let in, and reads a body only while there is room for it."""

import asyncio
import hmac
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from itertools import islice

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serving import limits
from pipeline.serving.batching import overloaded

TOKEN = "VERIVIEW_TOKEN"
PORT = re.compile(r":\d*$")
JSON_MARK = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)
# A client that is cut off while it still sends sees a broken pipe, and not the reason. So it gets this long.
LINGERING_SECONDS = 2


def is_loopback(host: str) -> bool:
    """No name is looked up: whoever owns a name can point it at this machine."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token
        self.held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._admit(request)
            if request.method != "POST":
                await self.app(scope, receive, send)
                return
            async with self._body(request) as body:
                await self.app(scope, _replaying(body, receive), send)
        except HTTPException as refusal:
            await _refuse(refusal, receive, send)
        except ClientDisconnect:
            pass

    def _admit(self, request: Request) -> None:
        headers = request.headers
        if not self.token:
            # A web page can reach this machine under a name of its own, but cannot choose this header.
            if not is_loopback(PORT.sub("", headers.get("host", "")).strip("[]")):
                raise HTTPException(403, f"Without {TOKEN}, the Host header must be localhost or a loopback address.")
        elif request.scope["path"] != "/health":
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), self.token.encode()):
                advice = "Send the service's token, as Authorization: Bearer TOKEN."
                raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        # A browser sends this type to another site only with that site's leave, which is never given.
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and media_type != "application/json":
            raise HTTPException(415, "Send JSON, with Content-Type: application/json.")

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytes]:
        """Its bytes count as held until the request is answered."""
        _require_small(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            await self._read(request, body)
            if any(islice(JSON_MARK.finditer(body), limits.JSON_MARKS, None)):
                raise HTTPException(413, f"The body has over {limits.JSON_MARKS:,} strings, commas and brackets.")
            yield bytes(body)
        finally:
            self.held_bytes -= len(body)
            body.clear()

    async def _read(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                async for chunk in request.stream():
                    _require_small(len(body) + len(chunk))
                    if self.held_bytes + len(chunk) > limits.HELD_BYTES:
                        raise overloaded()
                    body += chunk
                    self.held_bytes += len(chunk)
        except TimeoutError:
            raise HTTPException(408, f"The body did not arrive within {limits.BODY_SECONDS} seconds.") from None


def _require_small(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HTTPException(413, f"The body is over {limits.BODY_BYTES:,} bytes. Send fewer items at once.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _refuse(refusal: HTTPException, receive: Receive, send: Send) -> None:
    response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGERING_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
