"""Reused daemon threads, and the hand-over of a result to a caller who may have stopped waiting."""

import os
import threading
from collections.abc import Callable, Hashable
from contextvars import copy_context
from functools import partial
from typing import Any

from callward.backends.exceptions import observe
from callward.engine.send.backend import Fault, Reply, Result

MAX_ABANDONED_PER_TOOL = 32
_MAX_IDLE = 64

_lock = threading.Lock()
_idle: list["_Worker"] = []
_abandoned: dict[Hashable, set["Job"]] = {}
"""By tool. There is no bound on all of them together: one tool could use it up for the others."""


class Job:
    """One call on another thread. Its result goes to the waiting caller or to `late`, never to both."""

    __slots__ = ("abandoned", "context", "function", "handed_over", "late", "result", "tool", "wake")

    def __init__(
        self,
        function: Callable[[], Any],
        tool: Hashable,
        late: Callable[[Result], None] | None,
        wake: Callable[[], object],
    ) -> None:
        self.function = function
        self.tool = tool
        self.late = late
        self.wake = wake
        self.context = copy_context()
        self.result: Result | None = None
        self.handed_over = self.abandoned = False

    def abandon(self) -> Result | None:
        """Stops waiting. Gives the result if it has come; otherwise `late` will get it."""
        with _lock:
            if self.result is None and self.handed_over:
                self.abandoned = True
                _abandoned.setdefault(self.tool, set()).add(self)
            return self.result

    def interrupt(self) -> None:
        """The caller is leaving with an exception, so even a result that has come is late."""
        if not self.abandoned and (result := self.abandon()):
            self.report_late(result)

    def finish(self, result: Result) -> bool:
        """True if the caller is still waiting, and must be woken."""
        with _lock:
            self.result = result
            if not self.abandoned:
                return True
            _abandoned.get(self.tool, set()).discard(self)
            if not _abandoned.get(self.tool):
                _abandoned.pop(self.tool, None)
        self.report_late(result)
        return False

    def report_late(self, result: Result) -> None:
        if isinstance(result, Reply) and hasattr(type(result.value), "__await__"):
            # The work was handed back undone, and nobody is left to await it.
            getattr(result.value, "close", bool)()
        elif self.late and not (isinstance(result, Fault) and result.kind == "lost"):
            try:
                self.late(result)
            except Exception as error:
                import logging

                logging.getLogger("callward").error("A late result could not be recorded: %s", type(error).__name__)


def crowded(tool: Hashable) -> bool:
    """Whether too many calls of this tool were given up on and still run."""
    return len(_abandoned.get(tool, ())) >= MAX_ABANDONED_PER_TOOL


def tool_of(function: Callable[[], Any]) -> tuple[int, int]:
    """What calls of one tool share: a partial's function, or the code of a closure made for each call."""
    target = function.func if isinstance(function, partial) else getattr(function, "__code__", function)
    return id(getattr(target, "__func__", target)), id(getattr(target, "__self__", None))


def hand_over(job: Job) -> bool:
    """False if the system has no thread to give."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
        try:
            threading.Thread(target=worker.serve, name="callward-tool", daemon=True).start()
        except RuntimeError:
            return False
    worker.job = job
    job.handed_over = True
    worker.called.release()
    return True


class _Worker:
    """Woken through a bare lock, which costs a fraction of a queue and a future."""

    __slots__ = ("called", "job")
    job: Job

    def __init__(self) -> None:
        self.called = threading.Lock()
        self.called.acquire()

    def serve(self) -> None:
        while self.called.acquire() and self._work():
            pass

    def _work(self) -> bool:
        job = self.job
        del self.job
        result: Result
        try:
            value = job.context.run(job.function)
            result = Reply(value, value)
        except BaseException as error:
            result = observe(error)
        awaited = job.finish(result)
        # Idle before the caller wakes, so that its next call finds this thread.
        if stays := len(_idle) < _MAX_IDLE:
            _idle.append(self)
        if awaited:
            job.wake()
        return stays


def _forget_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    _abandoned.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
