"""One call, from the model's text to its outcome."""

from collections.abc import Mapping
from typing import Any

from callward.checks.parse import Malformed, parse_arguments
from callward.contract.caller import Caller, Operation
from callward.contract.model import Contract, Scope
from callward.engine.records import Event
from callward.engine.sending import Backend
from callward.engine.tool import Tool
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Problem, Status

Source = str | bytes | Mapping[str, Any] | None

_NO_OPERATION = Operation("")


class Call:
    # Set once the tool is known and the schema has passed.
    tool: Tool
    contract: Contract
    started: float
    _args: dict[str, Any] | None = None

    attempts = 0
    normalized: tuple[tuple[str, str], ...] = ()
    facts: dict[str, Any] | None = None
    trail: tuple[Event, ...] = ()
    """Diagnostics that are not yet in an operation's timeline."""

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

    def parse(self) -> tuple[Problem, ...]:
        """Reads the arguments, and gives their problems under the schema. Raises `Malformed`."""
        assert self.tool.arguments
        unwrapped = False
        try:
            parsed = parse_arguments(self.source)
        except Malformed as malformed:
            if malformed.problem.rule != "json_string" or "json_strings" not in self.contract.normalize:
                raise
            parsed, unwrapped = parse_arguments(self.source, json_strings=True), True
        self._args, problems, normalized = self.tool.arguments.check(parsed)
        self.normalized = (("arguments", "json_strings"), *normalized) if unwrapped else normalized
        return problems

    @property
    def args(self) -> dict[str, Any]:
        if self._args is None:
            self.parse()
            assert self._args is not None
        return self._args

    @args.setter
    def args(self, args: dict[str, Any]) -> None:
        self._args = args

    def lend_args(self) -> dict[str, Any]:
        """A tool may change what it is given, so we parse again if we need them again; mostly we do not."""
        args, self._args = self.args, None
        return args

    def field_names(self) -> list[str]:
        """For diagnostics. A name that the schema lacks is the model's own text, and could be a value."""
        assert self.tool.arguments
        return sorted(self.args.keys() & (self.tool.arguments.names or ()))

    def scope(self, reply: Any = None) -> Scope:
        return Scope(self.args, self.caller, self.operation, self.facts, reply)

    def derive(self, name: str, source: Source) -> "Call":
        """A call to another tool on this one's behalf."""
        return Call(name, source, self.caller, context=self.operation.context)

    def outcome(self, status: Status, **fields: Any) -> Outcome:
        return Outcome(
            status,
            self.name,
            self.caller.locale,
            attempts=self.attempts,
            normalized=self.normalized,
            write=self.contract.effect != "read",
            **fields,
        )
