"""What the judge reads: the receiver's record, and what callers and people were told and decided."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from callward import Caller, Outcome


@dataclass(slots=True, eq=False)
class Turn:
    """One call, as the application sees it."""

    name: str
    tool: str
    args: dict[str, Any]
    caller: Caller
    call_id: str | None
    started: float
    ended: float = inf
    outcome: Outcome | None = None
    first_commit: float = inf
    last_commit: float = inf
    """An outcome is handed over with the call's last transaction."""
    taken_back: float = inf
    """When the guard was told, and recorded, that the outcome never reached the model."""

    @property
    def intent(self) -> tuple[Any, ...]:
        """The same for two calls that are identical or reworded."""
        return self.caller.tenant, self.caller.id, self.tool, self.args["order"]

    @property
    def key(self) -> tuple[str | None, str]:
        return self.caller.tenant, self.args["order"]

    def is_identical(self, other: "Turn") -> bool:
        return self.args == other.args and self.intent == other.intent


@dataclass(slots=True, eq=False)
class Request:
    turn: Turn
    operation: str
    sent: float
    on_its_way: bool = True
    applied: float | None = None
    result: dict[str, Any] | None = None


@dataclass(slots=True)
class History:
    turns: list[Turn] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    effects: list[Request] = field(default_factory=list)
    """The requests that were applied, in that order."""
    disclosed: dict[str, float] = field(default_factory=dict)
    """When the receiver first showed a worker or a person what had become of each applied operation."""
    misreported: set[str] = field(default_factory=set)
    """Operations that the tool applied, and then told a worker that it had failed."""
    openers: dict[str, Turn] = field(default_factory=dict)
    """The call that began each operation. If that call died at once, a later one may be the first to send it."""
    approved: dict[str, float] = field(default_factory=dict)
    denied: set[str] = field(default_factory=set)
    released: dict[str, float] = field(default_factory=dict)
    reconciled: list[Outcome] = field(default_factory=list)

    def effects_of(self, operation: str | None) -> list[Request]:
        return [effect for effect in self.effects if effect.operation == operation]
