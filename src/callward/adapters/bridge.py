"""What every adapter does between a framework's call and the guard."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache, partial
from inspect import isawaitable
from typing import Any, NoReturn, TypeAlias

from callward.adapters.handler import Handler
from callward.adapters.schemas import with_local_times
from callward.checks.parse import as_text
from callward.contract.caller import Caller
from callward.contract.consistency import missing_references
from callward.contract.errors import ContractError, DecisionError, JournalError
from callward.contract.model import Effect, Schema
from callward.engine.call import Call
from callward.engine.request import Request, Source
from callward.engine.tool import Tool
from callward.guard import Guard
from callward.outcome.outcome import Outcome
from callward.outcome.providers import OUTCOME_META
from callward.outcome.terms import NextStep

CallerOf: TypeAlias = Callable[[Any], Caller]
OnOutcome: TypeAlias = Callable[[Outcome, Any], object]

_log = logging.getLogger("callward")
_under_way: ContextVar[list[tuple[Guard, Call]] | None] = ContextVar("callward_under_way", default=None)
"""The call whose tool is running this code. The list is emptied when it ends, for the tasks that outlive it."""


class RunStopped(Exception):
    """The model kept repeating a refused call, in a run that has no quieter way to end."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.for_user)
        self.outcome = outcome


@dataclass(slots=True)
class Place:
    """Where in a framework's run a call was made."""

    run: Any
    """The framework's own context, for `caller` and `on_outcome`."""
    context: Any
    """The application's object within it."""
    conversation: str | None
    turn: int | str | None
    caller: Caller | None = None
    """The user, if the framework knows one."""


@dataclass(slots=True)
class _Adopted:
    schema: Schema | None
    effect: Effect | None
    tool: Tool
    needs: list[str]


class Bridge:
    def __init__(self, guard: Guard, caller: CallerOf | None, on_outcome: OnOutcome | None, unattended: bool) -> None:
        if not isinstance(guard, Guard):
            raise TypeError(f"An adapter needs a callward.Guard, not {type(guard).__name__}.")
        self.guard, self.unattended, self._tools = guard, unattended, guard.registered
        self._caller, self._on_outcome = caller, on_outcome
        self._adopted: dict[str, _Adopted] = {}

    def adopt(self, handler: Handler) -> _Adopted:
        name, schema, effect = handler.name, handler.schema, handler.effect
        known = self._adopted.get(name)
        if known and known.tool is self._tools.get(name) and known.schema == schema and known.effect == effect:
            return known
        schema = deepcopy(schema)  # frameworks let an application edit one in place
        tool = self.guard.adopt(name, input_schema=with_local_times(schema), effect=effect)
        needs = [other for other in missing_references(tool.contract, {}) if other != tool.contract.undone_by]
        self._adopted[name] = known = _Adopted(schema, effect, tool, needs)
        return known

    def call(self, handler: Handler, source: Source, place: Place, call_id: str | None) -> Call:
        adopted = self.adopt(handler)
        tool, needs = adopted.tool, adopted.needs
        backend = None if tool.backend else handler
        reach = partial(self._reach, handler) if needs else None
        if reach:
            for name in needs:
                if not self._is_own(name) and not reach(name):
                    raise ContractError(
                        f"The contract of {handler.name!r} uses the tool {name!r}, which is neither beside it in the "
                        "framework nor registered on the guard. Add it to one of them."
                    )
        asked = handler.name, source, self.caller(place), call_id, place.context
        return Call(Request(*asked, backend=backend, reach=reach, adopted=tool))

    def caller(self, place: Place) -> Caller:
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

    def is_under_way(self, name: str, source: Source) -> bool:
        """Whether this guard is running this very call further out. Guarded again, it would wait for itself."""
        for guard, call in _under_way.get() or ():
            if (
                guard is self.guard
                and call.name == name
                and (source == call.args or call.request.arguments in (source, as_text(source)))
            ):
                return True
        return False

    def run(self, call: Call, handler: Handler | None, place: Place) -> Outcome:
        token = _under_way.set(calls := [(self.guard, call)])
        try:
            outcome = self.guard.run(call)
        finally:
            calls.clear()
            _under_way.reset(token)
        outcome = handler.settle(outcome) if handler else outcome
        if self._on_outcome:
            with _logging_failure():
                if isawaitable(rest := self._on_outcome(outcome, place.run)):
                    getattr(rest, "close", bool)()
                    raise TypeError("An async `on_outcome` needs an async run.")
        return outcome

    async def arun(self, call: Call, handler: Handler | None, place: Place) -> Outcome:
        token = _under_way.set(calls := [(self.guard, call)])
        try:
            outcome = await self.guard.arun(call)
        finally:
            calls.clear()
            _under_way.reset(token)
        outcome = handler.settle(outcome) if handler else outcome
        if self._on_outcome:
            await self.announce(outcome, place)
        return outcome

    async def announce(self, outcome: Outcome, place: Place) -> None:
        if self._on_outcome:
            with _logging_failure():
                if isawaitable(rest := self._on_outcome(outcome, place.run)):
                    await rest

    def decide(self, operation_id: str, approved: bool, by: str) -> None:
        """Records a person's answer. One that comes twice or too late changes nothing, as the next run shows."""
        with suppress(DecisionError, JournalError):
            (self.guard.desk.approve if approved else self.guard.desk.deny)(operation_id, by=by)

    async def adecide(self, operation_id: str, approved: bool, by: str) -> bool:
        with suppress(DecisionError, JournalError):
            await (self.guard.desk.aapprove if approved else self.guard.desk.adeny)(operation_id, by=by)
            return True
        return False

    def _is_own(self, name: str) -> bool:
        tool = self._tools.get(name)
        return bool(tool and tool.backend)

    def _reach(self, handler: Handler, name: str) -> Handler | None:
        sibling = None if self._is_own(name) else handler.sibling(name)
        if sibling:
            self.adopt(sibling)
        return sibling


def metadata(outcome: Outcome) -> dict[str, Any]:
    """The outcome without its value, for the side of a result that the model does not see."""
    fields = outcome.to_dict()
    del fields["value"]
    return {OUTCOME_META: fields}


def stop_message(meta: object) -> str | None:
    """What to tell the user, if `metadata` made this for an outcome that ends the run."""
    fields = meta.get(OUTCOME_META) if isinstance(meta, dict) else None
    return fields["for_user"] if isinstance(fields, dict) and fields.get("next_step") == NextStep.STOP else None


def offered(guard: Guard) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The name, description and input schema of each tool that the guard itself can run."""
    for tool in guard.tools("mcp"):
        yield tool["name"], tool.get("description", ""), tool["inputSchema"]


def needs_adapter(*_: Any, **__: Any) -> NoReturn:
    """The body of a guard's tool within a framework. The adapter never runs it."""
    raise ContractError("This tool belongs to a guard, and runs only through that guard's adapter. Add the adapter.")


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
