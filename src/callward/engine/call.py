"""One call, from the model's text to its outcome."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from callward.checks.parse import Malformed, parse_arguments
from callward.contract.caller import Caller, Operation
from callward.contract.model import Contract, Scope
from callward.engine.operations.records import Event
from callward.engine.send.backend import Backend
from callward.engine.tool import Tool
from callward.outcome.outcome import Outcome, outcome_from
from callward.outcome.terms import Problem, Status

Source = str | bytes | Mapping[str, Any] | None

_NO_OPERATION = Operation("")


class _ParsedAgain:
    """Stands in for a call's `args` once they have been lent to a tool."""

    def __get__(self, call: "Call", owner: type) -> dict[str, Any]:
        call.parse()
        return call.args


class Call(Scope):
    """It is also the scope of the conditions that are checked before it is sent."""

    # Set once the tool is known and the schema has passed.
    tool: Tool
    contract: Contract
    started: float
    args: dict[str, Any] = _ParsedAgain()  # type: ignore[assignment]

    trail: tuple[Event, ...] = ()
    """Diagnostics that are not yet in an operation's timeline."""
    last_failure: Event | None = None
    """The trail's line on the last attempt or hook that failed."""
    mcp: Mapping[str, str] | None = None
    """For a call that came to the gateway, what its span says of the request."""
    abandoned = False
    """Its caller has gone without cancelling, or will collect it later, so its result is recorded as unanswered."""
    reach: Callable[[str], Backend | None] | None = None
    """Finds a framework's other tools, which exist only within its run, for facts, status checks and fallbacks."""
    adopted: Tool | None
    """The tool as this call's agent has it. Another thread's agent may have another schema under the same name."""
    missing_from: Collection[str] | None
    """The names of an agent's tools, if it has none of this name. Then the call is unknown, whatever we have."""

    def __init__(
        self,
        name: str,
        source: Source,
        caller: Caller,
        call_id: str | None = None,
        context: Any = None,
        backend: Backend | None = None,
        can_ask: bool = False,
    ) -> None:
        """`backend` overrides the tool's. `can_ask` says that a person is at hand to approve a changed request."""
        if not isinstance(caller, Caller):
            raise TypeError(f"The caller must be a callward.Caller, not {type(caller).__name__}.")
        self.name = name
        self.source = source
        self.caller = caller
        self.call_id = call_id
        self.operation = _NO_OPERATION if context is None else Operation("", context)
        self.backend = backend
        self.can_ask = can_ask
        self.adopted = self.missing_from = None
        self.attempts = 0
        self.normalized: tuple[tuple[str, str], ...] = ()

    def parse(self) -> tuple[Problem, ...]:
        """Reads the arguments, and gives their problems under the schema. Raises `Malformed`."""
        schema = self.tool.arguments
        assert schema
        try:
            self.args, problems, self.normalized = schema.check(parse_arguments(self.source))
        except Malformed as malformed:
            if malformed.problem.rule != "json_string" or "json_strings" not in self.contract.normalize:
                raise
            self.args, problems, normalized = schema.check(parse_arguments(self.source, json_strings=True))
            self.normalized = (("arguments", "json_strings"), *normalized)
        return problems

    def lend_args(self) -> dict[str, Any]:
        """A tool may change what it is given, so we parse again if we need them again; mostly we do not."""
        args = self.args
        del self.args
        return args

    def field_names(self) -> list[str]:
        """For diagnostics. A name that the schema lacks is the model's own text, and could be a value."""
        assert self.tool.arguments
        return sorted(self.args.keys() & (self.tool.arguments.names or ()))

    def scope(self, reply: Any = None) -> Scope:
        return Scope(self.args, self.caller, self.operation, self.facts, reply)

    def derive(self, name: str, source: Source) -> "Call":
        """A call to another tool on this one's behalf."""
        other = Call(name, source, self.caller, None, self.operation.context, self.reach and self.reach(name))
        other.reach = self.reach
        return other

    def outcome(self, status: Status, **fields: Any) -> Outcome:
        fields["status"] = status
        fields["tool"] = self.name
        fields["locale"] = self.caller.locale
        fields["attempts"] = self.attempts
        if self.normalized:
            fields["normalized"] = self.normalized
        if self.contract.effect != "read":
            fields["write"] = True
        return outcome_from(fields)
