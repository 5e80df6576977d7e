"""Serves one client on the gateway's own standard input and output."""

import asyncio
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from callward.gateway import wire
from callward.gateway.relay import Relay
from callward.gateway.settings import Gateway
from callward.gateway.wire import BadMessage, Json

_LAST_ANSWERS = 5
"""Seconds that open requests are given after the client has closed its end, unless a signal comes first."""


def claim_streams() -> tuple[int, int]:
    """Takes stdin and stdout for messages, so that a tool's `print` or `input` cannot get among them."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return reading, writing


async def serve(gateway: Gateway, streams: tuple[int, int]) -> None:
    """Raises OSError if the server's command cannot be started."""
    loop = asyncio.get_running_loop()
    left, signalled = asyncio.Event(), asyncio.Event()
    output = _Output(streams[1])
    await output.open()
    caller = replace(gateway.caller, conversation=gateway.caller.conversation or os.urandom(12).hex())
    subscriptions: list[wire.RequestId] = []

    def send(message: Json) -> bool:
        # A client that has closed its end may well not read what it is still sent.
        return output.write(wire.encode(message) + b"\n") and not left.is_set()

    def refuse(problem: BadMessage) -> None:
        if answer := relay.unreadable(problem):
            send(answer)

    def take(line: bytes) -> None:
        try:
            message = wire.read_from_client(line)
        except BadMessage as problem:
            refuse(problem)
            return
        if "method" not in message or "id" not in message:
            relay.take(message)
            return
        if message["method"] == "subscriptions/listen":
            subscriptions.append(message["id"])
        relay.serve(message, caller, send, message["id"])

    def feed(data: bytes) -> None:
        lines.feed(data or b"\n")
        if not data:
            left.set()

    def stop() -> None:
        left.set()
        signalled.set()

    relay = Relay(gateway, send, "pipe")
    lines = wire.Lines(take, refuse)
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, stop)
    try:
        await relay.link.transport.connect()
        _read(streams[0], feed)
        await left.wait()
        for id in subscriptions:
            relay.cancel(id)
        finished = asyncio.gather(*relay.running, return_exceptions=True)
        hurried = asyncio.create_task(signalled.wait())
        await asyncio.wait((finished, hurried), timeout=_LAST_ANSWERS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await relay.close()
        await output.close(0 if signalled.is_set() else _LAST_ANSWERS)


def _is_pipe(descriptor: int) -> bool:
    """Whether the event loop can watch it. It cannot watch a file, nor anything on Windows."""
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def _read(descriptor: int, feed: Callable[[bytes], None]) -> None:
    loop = asyncio.get_running_loop()

    def chunk() -> bytes:
        try:
            return os.read(descriptor, 2**16)
        except ConnectionError:
            return b""

    def on_readable() -> None:
        try:
            data = chunk()
        except BlockingIOError:
            return
        if not data:
            loop.remove_reader(descriptor)
        feed(data)

    def in_thread() -> None:
        with suppress(RuntimeError):  # the loop has closed
            while data := chunk():
                loop.call_soon_threadsafe(feed, data)
            loop.call_soon_threadsafe(feed, b"")

    if _is_pipe(descriptor):
        loop.add_reader(descriptor, on_readable)
    else:
        threading.Thread(target=in_thread, daemon=True).start()


class _Output(asyncio.Protocol):
    """A pipe is written without blocking, so that a client that is busy writing to us cannot stall the gateway."""

    def __init__(self, descriptor: int) -> None:
        self._file = os.fdopen(descriptor, "wb")
        self._pipe: asyncio.WriteTransport | None = None
        self._closed = asyncio.Event()

    async def open(self) -> None:
        if _is_pipe(self._file.fileno()):
            self._pipe, _ = await asyncio.get_running_loop().connect_write_pipe(lambda: self, self._file)

    def write(self, data: bytes) -> bool:
        if self._pipe:
            if not self._pipe.is_closing():
                self._pipe.write(data)
            return not self._pipe.is_closing()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError:
            return False
        return True

    async def close(self, timeout: float) -> None:
        if self._pipe:
            self._pipe.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), timeout)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()
