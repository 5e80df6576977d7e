"""What every adapter does between a framework's call and the guard."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from inspect import isawaitable
from typing import Any

from callward.checks.parse import Malformed, as_text, parse_arguments
from callward.contract.caller import Caller
from callward.contract.errors import ContractError, DecisionError, JournalError
from callward.engine import procedure
from callward.engine.call import Call
from callward.engine.request import Request, Source
from callward.guard import Guard
from callward.integration.answer import Answer
from callward.integration.framework_tool import FrameworkTool, ToolBackend
from callward.integration.guarded_tool import GuardedTool, adopt
from callward.integration.schemas import with_defaults, with_local_times
from callward.outcome.outcome import Outcome

_log = logging.getLogger("callward")
_under_way: ContextVar[list[tuple[Guard, Call]] | None] = ContextVar("callward_under_way", default=None)
"""The call whose tool is running this code. The list is emptied when it ends, for the tasks that outlive it."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a framework's run something happened."""

    run: Any = None
    """The framework's own context, which the `caller` and `on_outcome` functions are given."""
    context: Any = None
    """The application's object within it. Hooks get it as `operation.context`."""
    conversation: str | None = None
    turn: int | str | None = None
    """Changes with each message from the user."""
    caller: Caller | None = None
    """The user, if the framework knows one."""


@dataclass(frozen=True, slots=True, repr=False)
class ToolCall:
    """One call, as the model made it."""

    tool: FrameworkTool | str
    """Only the name, if the agent has no such tool."""
    arguments: Source
    """The model's raw text, or a mapping."""
    place: Place
    id: str | None = None
    """The same when the framework retries or resumes this call, and different for every other call."""
    _: KW_ONLY
    raw: str | None = None
    """The text behind `arguments`, where the framework makes up for a fault in it, such as a cut."""
    offered: Collection[str] = ()
    """For a tool that the agent lacks, the names of those that it has."""


class Bridge:
    """Takes a framework's calls through a guard. One serves any number of runs, threads and tasks."""

    def __init__(
        self,
        guard: Guard,
        caller: Callable[[Any], Caller] | None = None,
        on_outcome: Callable[[Outcome, Any], object] | None = None,
    ) -> None:
        """Both functions are the application's, and are given `Place.run`."""
        if not isinstance(guard, Guard):
            raise TypeError(f"An adapter needs a callward.Guard, not {type(guard).__name__}.")
        self.guard, self._tools = guard, guard._engine.tools
        self._caller, self._on_outcome = caller, on_outcome
        self._adopted: dict[str, tuple[object, GuardedTool]] = {}

    def run(self, call: ToolCall) -> Answer:
        """Checks the call, and runs its tool as often as is safe. Whatever the model or the tool does is an answer."""
        ours, backend = self._begin(call)
        with self._running(ours):
            outcome = self.guard._runtime.call(ours)
        answer = backend.answer(outcome, ours, self.guard._engine.secrets) if backend else Answer(outcome, ours)
        if self._on_outcome:
            with _logging_failure():
                if isawaitable(rest := self._on_outcome(answer.outcome, call.place.run)):
                    getattr(rest, "close", bool)()
                    raise TypeError("An async `on_outcome` needs an async run.")
        return answer

    async def arun(self, call: ToolCall) -> Answer:
        """As `run`, for a tool whose `prepare` gives an async function."""
        ours, backend = self._begin(call)
        with self._running(ours):
            outcome = await self.guard._runtime.acall(ours)
        answer = backend.answer(outcome, ours, self.guard._engine.secrets) if backend else Answer(outcome, ours)
        await self._announce(answer.outcome, call.place)
        return answer

    def adopt(self, tool: FrameworkTool) -> GuardedTool:
        """Lays the guard's contracts over a tool, or raises `ContractError`. Running a call does this too."""
        name = tool.name
        described, known = self._adopted.get(name, (None, None))
        if known and known._tool is self._tools.get(name) and described == (tool.schema, tool.effect):
            return known
        own = deepcopy(tool.schema)  # frameworks let an application edit one in place
        known = adopt(self.guard, name, with_local_times(with_defaults(own) if tool.strict else own), tool.effect)
        self._adopted[name] = (own, tool.effect), known
        return known

    def contracts_for(self, name: str) -> list[str]:
        """The names and globs whose contracts match, so that a tool which cannot be guarded can be turned away."""
        return [entry for entry in self.guard._runtime.registry.entries() if entry == name or fnmatchcase(name, entry)]

    def caller(self, place: Place) -> Caller:
        """Who calls from there, with the conversation and the turn filled in."""
        if self._caller:
            who: Caller | None = self._caller(place.run)
            if not isinstance(who, Caller):
                raise TypeError(f"The `caller` function must return a callward.Caller, not {type(who).__name__}.")
        else:
            who = place.context if isinstance(place.context, Caller) else place.caller
        conversation, turn = place.conversation, place.turn
        # An agent that a tool runs works for that tool's user: its prompt is the outer model's, and no new turn.
        for _, call in _under_way.get() or ():
            outer = call.caller
            if who is None or (who.id, who.tenant) == (outer.id, outer.tenant):
                who, conversation, turn = who or outer, outer.conversation, turn if outer.turn is None else outer.turn
        if who is None:
            return _anonymous(conversation, turn)
        conversation = conversation if who.conversation is None else who.conversation
        turn = turn if who.turn is None else who.turn
        if conversation == who.conversation and turn == who.turn:
            return who
        return Caller(
            who.id,
            tenant=who.tenant,
            conversation=conversation,
            turn=turn,
            locale=who.locale,
            attributes=who.attributes,
        )

    def is_under_way(self, name: str, arguments: Source) -> bool:
        """Whether this guard is running this very call further out. Guarded again, it would wait for itself."""
        return any(
            guard is self.guard
            and call.name == name
            and (arguments == call.args or call.request.arguments in (arguments, as_text(arguments)))
            for guard, call in _under_way.get() or ()
        )

    async def aopen_approval(self, call: ToolCall, *, announce: bool = True) -> Outcome | None:
        """For a framework that pauses before it runs a tool: opens the approval that the call would wait for."""
        waiting = await self.guard._driver.arun(procedure.open_approval(self.guard._engine, self._begin(call)[0]))
        if waiting and announce:
            await self._announce(waiting, call.place)
        return waiting

    async def afind_approval(self, call: ToolCall) -> str | None:
        """For a framework that says only that a call was approved: the operation that already waits for that."""
        assert isinstance(call.tool, FrameworkTool)
        self.adopt(call.tool)
        asked = Call(Request(call.tool.name, call.arguments, self.caller(call.place)))
        return await self.guard._driver.arun(procedure.find_approval(self.guard._engine, asked))

    def decide(self, operation_id: str, approved: bool, by: str) -> bool:
        """Records a person's answer to an approval. False if it came twice or too late, and so changed nothing."""
        with suppress(DecisionError, JournalError):
            (self.guard.approve if approved else self.guard.deny)(operation_id, by=by)
            return True
        return False

    async def adecide(self, operation_id: str, approved: bool, by: str) -> bool:
        """As `decide`, from async code."""
        with suppress(DecisionError, JournalError):
            await (self.guard._desk.aapprove if approved else self.guard._desk.adeny)(operation_id, by=by)
            return True
        return False

    def undelivered(self, outcome: Outcome) -> None:
        """Says that an outcome never reached the model, so that its next identical call gets the answer."""
        self.guard._driver.run(self.guard._runtime.undelivered(outcome))

    async def aundelivered(self, outcome: Outcome) -> None:
        """As `undelivered`, from async code."""
        await self.guard._driver.arun(self.guard._runtime.undelivered(outcome))

    def _begin(self, call: ToolCall) -> tuple[Call, ToolBackend | None]:
        tool, place = call.tool, call.place
        if isinstance(tool, str):
            return Call(Request(tool, None, self.caller(place), missing_from=call.offered)), None
        guarded, backend = self.adopt(tool), ToolBackend(tool)
        for name in guarded.needs:
            if not self._is_own(name) and not self._reach(tool, name):
                raise ContractError(
                    f"The contract of {tool.name!r} uses the tool {name!r}, which is neither beside it in the "
                    "framework nor registered on the guard. Add it to one of them."
                )
        request = Request(
            tool.name,
            _if_malformed(call.raw) or call.arguments,
            self.caller(place),
            call.id,
            place.context,
            backend=None if guarded._tool.backend else backend,
            reach=partial(self._reach, tool) if guarded.needs else None,
            adopted=guarded._tool,
        )
        return Call(request), backend

    @contextmanager
    def _running(self, call: Call) -> Iterator[None]:
        token = _under_way.set(calls := [(self.guard, call)])
        try:
            yield
        finally:
            calls.clear()
            _under_way.reset(token)

    async def _announce(self, outcome: Outcome, place: Place) -> None:
        if self._on_outcome:
            with _logging_failure():
                if isawaitable(rest := self._on_outcome(outcome, place.run)):
                    await rest

    def _is_own(self, name: str) -> bool:
        tool = self._tools.get(name)
        return bool(tool and tool.backend)

    def _reach(self, tool: FrameworkTool, name: str) -> ToolBackend | None:
        if self._is_own(name) or (sibling := tool.sibling(name)) is None:
            return None
        self.adopt(sibling)
        return ToolBackend(sibling)


def _if_malformed(text: str | None) -> str | None:
    try:
        if text:
            parse_arguments(text)
    except Malformed:
        return text
    return None


@lru_cache(maxsize=256)
def _anonymous(conversation: str | None, turn: int | str | None) -> Caller:
    # A caller's calls share answers across conversations, so strangers must never pass for one caller.
    return Caller(f"anonymous:{conversation}", conversation=conversation, turn=turn)


@contextmanager
def _logging_failure() -> Iterator[None]:
    # Were it raised, the model would hear of an error in a call that may have succeeded.
    try:
        yield
    except Exception:
        _log.exception("on_outcome failed")
