"""How one thread wakes another.

A lock is released with the GIL held, so the woken thread at once has to sleep again for it. An eventfd is written
without the GIL, which saves that second trip. Only a few bells get one, to spare the process's file descriptors.
"""

import os
import select
import threading
from contextlib import suppress
from typing import Protocol
from weakref import WeakSet

_MAX_FILES = 16
_LONGEST_POLL = 2_000_000  # seconds; its milliseconds must fit a C int


class Bell(Protocol):
    def ring(self) -> None: ...

    def wait(self, timeout: float | None = None) -> bool:
        """True if it rang, after which it can be used again."""


class _LockBell:
    def __init__(self) -> None:
        self._silent = threading.Lock()
        self._silent.acquire()

    def ring(self) -> None:
        self._silent.release()

    def wait(self, timeout: float | None = None) -> bool:
        return self._silent.acquire(True, -1 if timeout is None else min(timeout, threading.TIMEOUT_MAX))


class _FileBell:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._close = os.close  # module globals may be gone when the interpreter exits
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        _with_files.add(self)

    def __del__(self) -> None:
        self._close(self._descriptor)

    def ring(self) -> None:
        os.eventfd_write(self._descriptor, 1)

    def wait(self, timeout: float | None = None) -> bool:
        if not self._poll.poll(None if timeout is None or timeout > _LONGEST_POLL else timeout * 1000):
            return False
        os.eventfd_read(self._descriptor)
        return True


_with_files: WeakSet[_FileBell] = WeakSet()


def new_bell() -> Bell:
    if hasattr(os, "eventfd") and hasattr(select, "poll") and len(_with_files) < _MAX_FILES:
        with suppress(OSError):
            return _FileBell(os.eventfd(0))
    return _LockBell()
