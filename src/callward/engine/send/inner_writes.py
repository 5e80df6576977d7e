"""
Lets a write know of the guarded writes that its own tool makes, through any guard.

They are found through a context variable, which follows the tool onto a worker thread and into its own tasks.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from callward.engine.send.backend import Result, Send
from callward.outcome.terms import Status

_of_running_tool: ContextVar[dict[str, Status] | None] = ContextVar("callward_inner_writes", default=None)


def note(operation_id: str, status: Status) -> None:
    """Tells the write whose tool is running, if there is one, how this operation stands."""
    if (writes := _of_running_tool.get()) is not None:
        writes[operation_id] = status


@contextmanager
def noted_in(writes: dict[str, Status]) -> Iterator[None]:
    """For an observed write, which the driver sends as it does a read."""
    token = _of_running_tool.set(writes)
    try:
        yield
    finally:
        with suppress(ValueError):
            _of_running_tool.reset(token)


def send(attempt: Send) -> Result:
    token = _of_running_tool.set(attempt.inner_writes)
    try:
        return attempt.backend.send(attempt)
    finally:
        _of_running_tool.reset(token)


async def asend(attempt: Send) -> Result:
    token = _of_running_tool.set(attempt.inner_writes)
    try:
        return await attempt.backend.asend(attempt)
    finally:
        with suppress(ValueError):  # the collector closes an abandoned coroutine in another context
            _of_running_tool.reset(token)
