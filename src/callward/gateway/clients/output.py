"""The gateway's standard output, which knows the answers that its client has yet to read."""

import asyncio
import os
import stat
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from callward.gateway.clients.unread import unread, was_reset
from callward.gateway.protocol.wire import RequestId
from callward.gateway.relay import RECENT_ANSWERS

_LOOK_EVERY = 0.2
"""Seconds between looks at whether the client has read its answers. The kernel does not announce it."""


def is_pipe(descriptor: int) -> bool:
    """Whether the event loop can watch it. It cannot watch a file, nor anything on Windows."""
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


class Output:
    """
    A pipe is written without blocking, so that a client that is busy writing to us cannot stall the gateway.

    asyncio's own transport takes a socket that is also our input for closed, and hides what it has dropped.
    """

    def __init__(
        self, descriptor: int, on_read: Callable[[RequestId], None], on_unread: Callable[[RequestId], None]
    ) -> None:
        self._descriptor, self._file = descriptor, os.fdopen(descriptor, "wb", buffering=0)
        self._is_pipe, self._is_socket = is_pipe(descriptor), stat.S_ISSOCK(os.fstat(descriptor).st_mode)
        self._on_read, self._on_unread = on_read, on_unread
        self._held = bytearray()
        self._flushed = asyncio.Event()
        self._broken = self._is_blocked = False
        self._answers: deque[RequestId] = deque(maxlen=RECENT_ANSWERS)
        """Those written since the client last had nothing to read."""
        self._watched: deque[RequestId] = deque(maxlen=RECENT_ANSWERS)
        """Those not yet reported as read."""
        if self._is_pipe:
            os.set_blocking(descriptor, False)

    def write(self, data: bytes, answers: RequestId | None) -> bool:
        """`answers` is the request that this is the response to, if it is one."""
        if self._broken:
            return False
        caught_up = self._answers and not self._is_behind()
        self._held += data
        if not self._is_blocked:
            self._flush()
            if self._held:
                self._is_blocked = True
                self._flushed.clear()
                asyncio.get_running_loop().add_writer(self._descriptor, self._on_writable)
        if caught_up and not self._broken:
            self._answers.clear()
        if answers is not None:
            self._answers.append(answers)
            if not self._watched:
                asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look)
            self._watched.append(answers)
        return not self._broken

    def write_off_unread(self) -> None:
        """The client is going. If it has not read everything, any answer since it last had may be lost."""
        if self._is_behind() or (self._is_socket and was_reset(self._descriptor)):
            while self._answers:
                self._on_unread(self._answers.popleft())

    async def close(self, timeout: float) -> None:
        if self._is_blocked:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._flushed.wait(), timeout)
            asyncio.get_running_loop().remove_writer(self._descriptor)
        self._broken = True
        self._file.close()

    def _look(self) -> None:
        if self._broken:
            return
        unread_at_most = len(self._answers) if self._is_behind() else 0
        while len(self._watched) > unread_at_most:
            self._on_read(self._watched.popleft())
        if self._watched:
            asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look)

    def _is_behind(self) -> bool:
        return self._is_pipe and (self._is_blocked or unread(self._descriptor, self._is_socket) > 0)

    def _on_writable(self) -> None:
        self._flush()
        if not self._held:
            asyncio.get_running_loop().remove_writer(self._descriptor)
            self._is_blocked = False
            self._flushed.set()

    def _flush(self) -> None:
        try:
            while self._held and (count := self._file.write(self._held)):
                del self._held[:count]
        except OSError:
            self._broken = True
            self.write_off_unread()
            self._held.clear()
