"""An HTTP client's connection. It tells at once of an answer that does not get through, which ASGI cannot."""

import asyncio
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.types import Message, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from callward.gateway.clients.unread import unread, was_reset

_FRESH = 5
"""Seconds for which a reset tells of an unread answer. Later, it is how some proxies end an idle connection."""


class Connection(H11Protocol):
    """Each request finds it in `scope["state"]`."""

    def __init__(self, *, app_state: dict[str, Any], **settings: Any) -> None:
        super().__init__(app_state={**app_state, "connection": self}, **settings)
        self._on_lost: Callable[[], None] | None = None
        self._answered_at: float | None = None
        self._gone = False

    def ending_whole(self, send: Send) -> Send:
        """A client may hang up once it has a stream's last event. Were the end mark still to come, that is a reset."""

        async def corked(message: Message) -> None:
            if message["type"] != "http.response.body" or message.get("more_body"):
                return await send(message)
            self._cork(True)
            try:
                await send(message)
            finally:
                self._cork(False)

        return corked

    def answering(self, on_lost: Callable[[], None]) -> None:
        """ASGI tells of a hang-up some turns of the loop late, and by then the client's retry may have gone ahead."""
        self._on_lost, self._answered_at = on_lost, None
        if self._gone:
            self._report()

    def answered(self, on_lost: Callable[[], None]) -> None:
        self.answering(on_lost)
        self._answered_at = time.monotonic()

    def write_off_unread(self) -> None:
        """The connection is ending."""
        if self._answered_at is not None and self._on_lost and self._is_behind():
            self._report()

    def data_received(self, data: bytes) -> None:
        if self._answered_at is not None:
            self._on_lost = None  # The next request follows an answer that was read.
        super().data_received(data)

    def eof_received(self) -> None:
        self._gone = True
        if self._answered_at is None:
            self._report()
        self.write_off_unread()

    def connection_lost(self, exc: Exception | None) -> None:
        closed_by_us, self._gone = not self._gone, True
        if self._answered_at is None:
            self._report()
        elif self._on_lost:
            fresh_for = self._answered_at + _FRESH - time.monotonic()
            if exc or was_reset(self._socket.fileno()):
                if fresh_for > 0 or self._is_behind():
                    self._report()
            elif closed_by_us and fresh_for > 0:
                with suppress(OSError):
                    _hear_out(self._socket.dup(), fresh_for, self._on_lost)
        self._on_lost = None
        super().connection_lost(exc)

    @property
    def _socket(self) -> Any:
        return self.transport.get_extra_info("socket")

    def _is_behind(self) -> bool:
        return self.transport.get_write_buffer_size() + unread(self._socket.fileno(), is_socket=True) > 0

    def _cork(self, on: bool) -> None:
        if sys.platform == "linux":
            with suppress(OSError):
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)

    def _report(self) -> None:
        on_lost, self._on_lost = self._on_lost, None
        if on_lost:
            on_lost()


def _hear_out(connection: socket.socket, seconds: float, on_lost: Callable[[], None]) -> None:
    """After `Connection: close`, our side ends first. How the client ends its own says whether it read the answer."""
    if sys.platform == "win32":  # Its event loop cannot watch a socket.
        connection.close()
        return
    loop, descriptor = asyncio.get_running_loop(), connection.fileno()

    def finish(by_client: bool) -> None:
        timer.cancel()
        loop.remove_reader(descriptor)
        with connection:
            # The end of our side counts as one byte, and may have crossed the client's.
            if was_reset(descriptor) or (by_client and unread(descriptor, is_socket=True) > 1):
                on_lost()

    timer = loop.call_later(seconds, finish, False)
    loop.add_reader(descriptor, finish, True)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
