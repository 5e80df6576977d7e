"""The background event loop on which sync callers' async tools run."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from callward.backends.exceptions import observe
from callward.backends.running.workers import Job
from callward.engine.send.backend import Fault, Result
from callward.outcome.terms import Reason

# A tool that makes a sync call blocks its own loop, so a call nested in it needs the next one.
_nesting = ContextVar("callward_nesting", default=0)
_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_tasks: dict[Job, asyncio.Task[None]] = {}
_inherited: list[object] = []


def hand_over(job: Job, attempt: Callable[[], Coroutine[Any, Any, Result]]) -> bool:
    """False if the system has no thread or file to give for a loop."""
    try:
        loop = _loop(_nesting.get())
    except (RuntimeError, OSError):
        return False

    def begin() -> None:
        _tasks[job] = loop.create_task(_work(job, attempt))

    job.handed_over = True
    loop.call_soon_threadsafe(begin, context=job.context)
    return True


def cancel(job: Job) -> None:
    def stop() -> None:
        if task := _tasks.get(job):
            # One turn later, so that the task has begun and will finish its job.
            task.get_loop().call_soon(task.cancel)

    if loop := _loops.get(_nesting.get()):
        loop.call_soon_threadsafe(stop)


async def _work(job: Job, attempt: Callable[[], Coroutine[Any, Any, Result]]) -> None:
    _nesting.set(_nesting.get() + 1)
    result: Result = Fault("lost", Reason.TIMEOUT)
    try:
        if not job.abandoned:
            result = await attempt()
    except asyncio.CancelledError:
        pass
    except GeneratorExit:
        raise
    except BaseException as error:
        result = observe(error)
    _tasks.pop(job, None)
    if job.finish(result):
        job.wake()


def _loop(nesting: int) -> asyncio.AbstractEventLoop:
    with _lock:
        if nesting not in _loops:
            loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(loop,), name="callward-loop", daemon=True).start()
            _loops[nesting] = loop
        return _loops[nesting]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # One tool's stray task must not end the loop that all of them share.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _forget_loops() -> None:
    global _lock
    _lock = threading.Lock()
    # Kept alive: collecting a loop here would unregister files that the parent still polls.
    _inherited.extend([*_loops.values(), *_tasks.values()])
    _loops.clear()
    _tasks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loops)
