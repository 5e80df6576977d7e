"""Cancels a task when its time is up. Most calls end soon, so those share one timer of the loop between them."""

from contextvars import Context
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task, TimerHandle

_SOON = 0.02
_unarmed: "WeakValueDictionary[int, set[Deadline]]" = WeakValueDictionary()
"""By the id of their loop. The shared timer owns the set, so it goes when the loop does."""


class Deadline:
    """Unlike `asyncio.timeout`, it cancels again if the tool swallows the cancellation and carries on."""

    __slots__ = ("_at", "_loop", "_task", "_timeout", "_timer", "_waiting", "expiries")

    def __init__(self, task: "Task[Any]", timeout: float | None) -> None:
        self.expiries = 0
        self._timer: TimerHandle | None = None
        self._waiting: set[Deadline] | None = None
        if timeout is None:
            return
        loop = task.get_loop()
        self._loop, self._task, self._timeout, self._at = loop, task, timeout, loop.time() + timeout
        if timeout <= 2 * _SOON:
            self._arm()
            return
        if (waiting := _unarmed.get(id(loop))) is None:
            _unarmed[id(loop)] = waiting = set()
            loop.call_later(_SOON, Deadline._arm_all, loop, waiting, context=Context())
        waiting.add(self)
        self._waiting = waiting

    def lift(self) -> None:
        """Also takes back the cancellations that it made."""
        if self._waiting:
            self._waiting.discard(self)
        if self._timer:
            self._timer.cancel()
            for _ in range(self.expiries):
                self._task.uncancel()

    @staticmethod
    def _arm_all(loop: "AbstractEventLoop", waiting: "set[Deadline]") -> None:
        del _unarmed[id(loop)]
        while waiting:
            waiting.pop()._arm()

    def _arm(self) -> None:
        self._timer = self._loop.call_at(self._at, self._expire)

    def _expire(self) -> None:
        self.expiries += 1
        self._task.cancel()
        self._timer = self._loop.call_later(max(self._timeout, 1), self._expire)
