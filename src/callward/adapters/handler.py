"""One call to a framework's tool, as a backend."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from jiter import from_json

from callward.backends.exceptions import observe
from callward.backends.running import timeouts
from callward.contract.errors import ToolError
from callward.contract.model import Effect, Schema
from callward.engine.send.backend import Fault, Pause, Reply, Result, Send
from callward.outcome.outcome import Outcome
from callward.outcome.plain import to_plain
from callward.outcome.terms import Reason

_KEPT = "callward/kept"
_LONGEST_LATENESS = 600.0
_late_writes: set["asyncio.Task[Result]"] = set()


class Handler(ABC):
    """A subclass says how its framework runs a tool, and what that framework's results and errors mean."""

    name: str
    schema: Schema | None
    effect: Effect | None = None

    native: Any = None
    """The framework's own result."""
    fresh = False
    """The outcome is `native`, verified just now, so that can be passed on whole."""
    kept: dict[str, Any]
    """What `keepsakes` gave when the outcome's result was made, which may have been in an earlier run."""
    _reply: Reply | None = None

    @abstractmethod
    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        """A function that runs the tool with these arguments."""

    @abstractmethod
    def read(self, native: Any) -> Result: ...

    @abstractmethod
    def explain(self, fault: Fault, error: BaseException) -> Fault | Pause:
        """Corrects the reading of an exception that means something to the framework."""

    @abstractmethod
    def sibling(self, name: str) -> "Handler | None":
        """Another tool of the same agent or server."""

    def keepsakes(self, native: Any) -> dict[str, Any]:
        """What a replay needs besides the reply. Only what is JSON data already is stored."""
        return {}

    def send(self, attempt: Send) -> Result:
        late = attempt.late and partial(self._report_late, attempt.late)
        return self._take(timeouts.run(self.prepare(attempt.args), False, attempt.timeout, late, self.name), attempt)

    async def asend(self, attempt: Send) -> Result:
        function = self.prepare(attempt.args)
        if attempt.late and attempt.timeout is not None:
            result = await _listen_on(function, attempt.timeout, partial(self._report_late, attempt.late))
        else:
            result = await timeouts.arun(function, True, attempt.timeout)
        return self._take(result, attempt)

    def settle(self, outcome: Outcome) -> Outcome:
        """Sets `fresh` and `kept`, and gives the outcome as the application should see it."""
        value, reply = outcome.value, self._reply
        self.fresh = bool(
            reply and value is reply.value and outcome.has_result and not (outcome.detail or outcome.source)
        )
        self.kept = {}
        if outcome.write and type(value) is dict and value.keys() == {_KEPT, "reply"}:
            self.kept = value[_KEPT]
            return replace(outcome, value=value["reply"])
        return outcome

    def _take(self, result: Result, attempt: Send) -> Result:
        translated = self._translate(result, to_store=attempt.late is not None)
        if type(translated) is Reply and type(result) is Reply:
            self.native, self._reply = result.value, translated
        return translated

    def _report_late(self, record: Callable[[Result], None], result: Result) -> None:
        record(self._translate(result, to_store=True))

    def _translate(self, result: Result, *, to_store: bool) -> Result:
        if isinstance(result, Fault) and result.kind == "exception" and result.error is not None:
            return self.explain(result, result.error)
        if not isinstance(result, Reply):
            return result
        try:
            reply = self.read(result.value)
        except ValueError:
            return Fault("lost", Reason.BAD_REPLY)
        if to_store and isinstance(reply, Reply):
            kept = {name: part for name, part in self.keepsakes(result.value).items() if _is_storable(part)}
            # A reply that looks like our envelope goes in one, so that a tool cannot forge keepsakes.
            if kept or (type(reply.value) is dict and _KEPT in reply.value):
                reply.value = {_KEPT: to_plain(kept), "reply": reply.value}
        return reply


def reply_of(value: Any) -> Reply:
    """Frameworks and tools often give JSON as text. The checks read what it says."""
    if type(value) is not str:
        value = to_plain(value)
    elif value[:64].lstrip()[:1] in ("{", "[", "-", *"0123456789") or value in ("true", "false", "null"):
        with suppress(ValueError):
            data = from_json(value.encode(), allow_inf_nan=False)
            return Reply(to_plain(data) if isinstance(data, dict | list | None) else value, data)
    return Reply(value, value)


def report(text: str, error: BaseException | None = None, reason: str = "tool_error") -> Fault | Pause:
    """A framework's "tell the model" error. What it was raised over still counts: it may be a timeout."""
    as_ours = ToolError(text, reason)
    as_ours.__cause__ = error
    fault = observe(as_ours)
    if isinstance(fault, Fault):
        fault.error = error
    return fault


def _is_storable(part: Any) -> bool:
    with suppress(Exception):  # an application's object may compare in any way
        return part is not None and (to_plain(part) == part) is True
    return False


async def _listen_on(function: Callable[[], Any], timeout: float, late: Callable[[Result], None]) -> Result:
    """Lets a write outlast its timeout: it may be a thread, which no cancellation stops, and its reply settles it."""
    write = asyncio.create_task(timeouts.arun(function, True, timeout + _LONGEST_LATENESS))
    try:
        await asyncio.wait([write], timeout=timeout)
    except asyncio.CancelledError:
        write.cancel()
        _hear_later(write, late)
        raise
    if write.done():
        return write.result()
    _hear_later(write, late)
    return Fault("lost", Reason.TIMEOUT)


def _hear_later(write: "asyncio.Task[Result]", late: Callable[[Result], None]) -> None:
    def finished(_: object) -> None:
        _late_writes.discard(write)
        if not write.cancelled() and not write.exception():
            late(write.result())

    _late_writes.add(write)
    write.add_done_callback(finished)
