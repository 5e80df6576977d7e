"""What the judge reads: the receiver's record, and what users, callers and people said, were told and decided."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import inf
from types import EllipsisType
from typing import Any, NamedTuple

from callward import Caller, Outcome, Status
from simulator.contracts import Terms


class Turn(NamedTuple):
    """What the user asked for when they last spoke."""

    began: float
    orders: tuple[str, ...]
    named: frozenset[str]
    """The orders that any user has named so far."""
    evidence: str | None
    """What the application tells the guard: the `words`, only the `turn`, or nothing."""


@dataclass(slots=True, eq=False)
class Call:
    """One call, as the application sees it."""

    name: str
    tool: str
    args: dict[str, Any]
    caller: Caller
    call_id: str | None
    turn: Turn
    terms: Terms
    """Those of the worker that it went to."""
    started: float
    runs: str | None = None
    """The approved operation, if a worker makes the call with the agent gone. Then no model gets its outcome."""
    ended: float = inf
    outcome: Outcome | None = None
    first_commit: float = inf
    last_commit: float = inf
    """An outcome is handed over with the call's last transaction."""
    taken_back: float = inf
    """When the guard was told, and recorded, that the outcome never reached the model."""
    is_undelivered: bool = False
    met_journal_error: bool = False
    saw_partial: str | None = None
    """The operation for which it got a partial reply in time."""

    @property
    def order(self) -> str:
        return self.args["order"].upper()

    @property
    def amount(self) -> int:
        return self.args.get("amount", 0)

    @property
    def subject(self) -> tuple[str | None, ...]:
        """The same for one caller's calls to one tool about one order."""
        return self.caller.tenant, self.caller.id, self.tool, self.order

    @property
    def conversation(self) -> tuple[str | None, ...]:
        return self.caller.tenant, self.caller.id, self.caller.conversation

    @property
    def key(self) -> tuple[str | None, str]:
        return self.caller.tenant, self.args["order"]

    @property
    def is_write(self) -> bool:
        return (self.terms.undo if self.tool == "undo" else self.terms.effect) == "write"

    @property
    def is_keyed(self) -> bool:
        return bool(self.terms.key) and self.tool == "act"

    def is_identical(self, other: "Call") -> bool:
        return self.args == other.args and self.subject == other.subject

    def was_told(self, status: Status, operation: str) -> bool:
        return bool(self.outcome and self.outcome.status is status and self.outcome.operation_id == operation)


@dataclass(slots=True, eq=False)
class Request:
    call: Call
    operation: str
    sent: float
    on_its_way: bool = True
    applied: float | None = None
    in_part: bool = False
    result: dict[str, Any] | None = None

    def __str__(self) -> str:
        return f"{self.operation[:8]} of {self.call.name}"


class Opening(NamedTuple):
    """An operation's intent, or its request for approval, as it was committed."""

    operation: str
    call: Call
    at: float
    why: str | None = None

    def __str__(self) -> str:
        return f"{self.operation[:8]} of {self.call.name}"


@dataclass(slots=True)
class Freeze:
    tool: str
    tenant: str | EllipsisType
    began: float
    ended: float = inf

    def covers(self, call: Call) -> bool:
        return fnmatchcase(call.tool, self.tool) and self.tenant in (..., call.caller.tenant)


@dataclass(slots=True)
class Round:
    """A run of all the approved calls that was not cut short."""

    began: float
    ended: float = inf
    calls: list[Call] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


@dataclass(slots=True)
class History:
    """Each dictionary is by operation, and a time is the first at which the thing happened."""

    turns: list[Turn] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    effects: list[Request] = field(default_factory=list)
    """The requests that were applied, in that order."""
    disclosed: dict[str, float] = field(default_factory=dict)
    """When the receiver first showed a worker or a person what had become of each applied operation."""
    misreported: set[str] = field(default_factory=set)
    """Operations that the tool applied, and then told a worker that it had failed."""
    intents: dict[str, Opening] = field(default_factory=dict)
    """If the call that began one died at once, a later call may be the first to send it."""
    questions: dict[str, Opening] = field(default_factory=dict)
    done: dict[str, float] = field(default_factory=dict)
    failed: dict[str, float] = field(default_factory=dict)
    approved: dict[str, float] = field(default_factory=dict)
    denied: dict[str, float] = field(default_factory=dict)
    released: dict[str, float] = field(default_factory=dict)
    reconciled: list[Outcome] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    freezes: list[Freeze] = field(default_factory=list)
    has_gaps: bool = False
    """The journal has lost the user's words, or commits that had not reached the disk."""
    stepped_back: float = 0
    """By how much the journal's clock has, in all."""

    def effects_of(self, operation: str | None) -> list[Request]:
        return [effect for effect in self.effects if effect.operation == operation]
