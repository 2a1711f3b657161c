"""Limits on the size of a request's body, and on the time that it may take to arrive."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_SECONDS = 60.0  # enough for a 7 MB photo at 1 Mbit/s
LINGER_SECONDS = 5.0  # for which the rest of a refused body is read and dropped: 500 MB on a gigabit network


@dataclass(frozen=True)
class BodyGuard:
    """ASGI middleware. Reading a body that is too large or too slow raises an ``HTTPException`` in the route."""

    app: ASGIApp
    max_bytes: int
    seconds: float = UPLOAD_SECONDS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(self, Headers(scope=scope), receive, send)
        await self.app(scope, exchange.receive, exchange.send)


class _Exchange:
    """One request and its answer."""

    def __init__(self, limits: BodyGuard, headers: Headers, receive: Receive, send: Send) -> None:
        self._limits = limits
        self._receive = receive
        self._send = send
        self._deadline = asyncio.get_running_loop().time() + limits.seconds
        self._declared = int(headers.get("content-length", 0))
        self._received = 0
        self._more_to_come = self._declared > 0 or "transfer-encoding" in headers

    async def receive(self) -> Message:
        if not self._more_to_come:
            return await self._receive()
        self._require_size(self._declared)
        try:
            async with asyncio.timeout_at(self._deadline):
                message = await self._next_piece()
        except TimeoutError:
            cause = f"the upload took longer than the limit of {self._limits.seconds:g} seconds"
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, cause) from None
        self._received += len(message.get("body", b""))
        self._require_size(self._received)  # a chunked body declares no size
        return message

    async def send(self, message: Message) -> None:
        if not self._more_to_come or message.get("more_body"):
            await self._send(message)
        elif message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Connection"] = "close"
            await self._send(message)
        else:
            # Many clients read nothing until they have sent all. Closing now would show them a broken pipe.
            await self._send({**message, "more_body": True})
            await self._drop_the_rest()
            await self._send({"type": "http.response.body"})

    async def _next_piece(self) -> Message:
        message = await self._receive()
        self._more_to_come = message.get("more_body", False)
        return message

    async def _drop_the_rest(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while self._more_to_come:
                    await self._next_piece()

    def _require_size(self, n_bytes: int) -> None:
        if n_bytes > self._limits.max_bytes:
            cause = f"the body is past the limit of {self._limits.max_bytes / 1e6:g} MB"
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
