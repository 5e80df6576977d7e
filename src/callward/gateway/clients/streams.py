"""The response to one HTTP request: plain JSON if the answer is all there is to say, or else an event stream."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from starlette.types import Receive, Send

from callward.gateway.protocol import wire
from callward.gateway.protocol.wire import Json, section

_PING_INTERVAL = 15
_BACKLOG = 10_000
"""Messages held for a client that has stopped reading, before it counts as gone."""
_STATUSES = {
    wire.METHOD_NOT_FOUND: 404,
    wire.HEADER_MISMATCH: 400,
    wire.MISSING_CAPABILITY: 400,
    wire.UNSUPPORTED_VERSION: 400,
}
_EVENT_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}


async def respond(send: Send, status: int, body: Json | None = None, headers: Mapping[str, str] | None = None) -> None:
    data = b"" if body is None else wire.encode(body)
    kind = {"content-type": "application/json"} if data else {}
    await _begin(send, status, {"content-length": str(len(data)), **kind, **(headers or {})})
    await send({"type": "http.response.body", "body": data})


async def _begin(send: Send, status: int, headers: Mapping[str, str]) -> None:
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


class Stream:
    def __init__(self, *, stateless: bool = False) -> None:
        self._stateless = stateless
        self._queue: list[Json] = []
        self._wake = asyncio.Event()
        self._ended = False
        self.headers: dict[str, str] = {}
        self.answer: Json | None = None
        self.abandoned = False
        """The client went away before it had been sent everything."""
        self.on_abandoned: Callable[[], None] | None = None

    def put(self, message: Json) -> bool:
        if len(self._queue) >= _BACKLOG:
            self.abandon()
        if self._ended:
            return False
        self._queue.append(message)
        if "method" not in message:
            self.answer, self._ended = message, True
        self._wake.set()
        return True

    def end(self, _: object = None) -> None:
        self._ended = True
        self._wake.set()

    def abandon(self) -> None:
        if not self.abandoned:
            self.abandoned = True
            self.end()
            if self.on_abandoned:
                self.on_abandoned()

    async def write(self, receive: Receive, send: Send, *, at_once: bool = False) -> None:
        """Returns when the stream has ended or the client has gone."""
        watching = asyncio.create_task(self._watch(receive))
        try:
            if not at_once:
                await self._wait()
            if self.answer and len(self._queue) == 1 and not self.abandoned:
                code: Any = section(self.answer, "error").get("code")
                status = _STATUSES.get(code, 200) if self._stateless and type(code) is int else 200
                return await respond(send, status, self.answer, self.headers)
            await _begin(send, 200, _EVENT_HEADERS | self.headers)
            while True:
                messages, self._queue, ended = self._queue, [], self._ended
                events = b"".join(b"event: message\ndata: %b\n\n" % wire.encode(message) for message in messages)
                await send({"type": "http.response.body", "body": events or b":\n\n", "more_body": not ended})
                if ended:
                    return None
                await self._wait()
        finally:
            self._ended, self.on_abandoned = True, None
            watching.cancel()

    async def _wait(self) -> None:
        timer = asyncio.get_running_loop().call_later(_PING_INTERVAL, self._wake.set)
        await self._wake.wait()
        self._wake.clear()
        timer.cancel()

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.abandon()
