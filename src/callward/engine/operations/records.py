"""An operation's record, and every move that its state can make."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeAlias

LEASE = 5.0
LONGEST_TIMELINE = 100
MOST_RECEIPTS = 32

Event: TypeAlias = dict[str, Any]
"""One line of a timeline: `at`, `event`, and details that never hold a value."""


class State(StrEnum):
    NEW = "new"
    AWAITING = "awaiting"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    USED = "used"  # a read's approval; the read itself is not journalled
    RUNNING = "running"
    PAUSED = "paused"
    UNKNOWN = "unknown"
    DONE = "done"
    FAILED = "failed"
    DROPPED = "dropped"  # saving it deletes it


TRANSITIONS: dict[State, frozenset[State]] = {
    State.NEW: frozenset({State.AWAITING, State.RUNNING}),
    State.AWAITING: frozenset({State.APPROVED, State.DENIED, State.EXPIRED}),
    State.APPROVED: frozenset({State.RUNNING, State.USED, State.EXPIRED}),
    State.RUNNING: frozenset({State.DONE, State.FAILED, State.UNKNOWN, State.PAUSED}),
    State.PAUSED: frozenset({State.RUNNING, State.DONE, State.FAILED}),
    State.UNKNOWN: frozenset({State.RUNNING, State.DONE, State.FAILED}),
    # Proof of an effect outranks whoever said that there was none.
    State.FAILED: frozenset({State.DONE, State.DROPPED}),
    State.DONE: frozenset({State.DROPPED}),
    State.DENIED: frozenset({State.DROPPED}),
    State.EXPIRED: frozenset({State.DROPPED}),
    State.USED: frozenset({State.DROPPED}),
}
OPEN = frozenset({State.RUNNING, State.PAUSED, State.UNKNOWN})
UNSPENT = frozenset({State.AWAITING, State.APPROVED})


@dataclass(slots=True, repr=False)
class Record:
    """Each write builds two, and so many keywords are slow. So the rest have defaults, and are set afterwards."""

    id: str
    guard: str
    tenant: str | None
    caller: str
    conversation: str | None
    tool: str
    state: State = State.NEW
    reason: str | None = None
    """The last failure. A failed record with none was closed by a person, a status check or a cancellation."""
    detail: str | None = None

    # Keyed hashes: see `Identity`.
    lane: str = ""
    thread: str = ""
    """The lane instead, once calls from a second conversation have met it while it was open."""
    same: str = ""
    outline: dict[str, str] = field(default_factory=dict)
    key: str | None = None
    """Set while this operation holds its business key."""
    undoes: list[str] = field(default_factory=list)
    receipts: list[str] = field(default_factory=list)
    """The calls that this operation answers."""

    created: float = 0
    updated: float = 0
    sent: float | None = None
    """When intent was recorded, which is no later than the first send."""
    active: float | None = None
    """The last time that a send is known to have been under way. Once it is done, when that was learnt."""
    until: float | None = None
    """When the lease, the approval or the denial ends, or the pause is overdue."""
    retention: float = 0

    worker: str | None = None
    """Who took it to send it. Blank once a caller may have cause to doubt it, so that no worker overlooks it."""
    lease: str | None = None
    """Names one worker's one turn at this operation."""
    sends: int = 0
    answered: bool = False
    """The result reached a caller."""
    suspect: bool = False
    """It failed on the tool's unclassified word alone, and no later call has dealt with that."""

    args: dict[str, Any] | None = None
    sealed: list[str] = field(default_factory=list)
    """Arguments that are stored with something sensitive hashed."""
    attributes: dict[str, Any] | None = None
    """The caller's, for a status check that runs without the caller."""
    result: Any = None
    verified: bool = False
    timeline: list[Event] = field(default_factory=list)
    announced: str | None = None
    """The state in which an `on_pending` hook was last told of it."""
    met: float = 0
    """When an identical call last found it open."""

    overtaken: bool = False
    """Not stored: the same caller has sent a later write to this tool."""

    @property
    def live(self) -> bool:
        """Whether it bears on identical calls in other conversations too."""
        if self.state is State.DONE:
            return not self.answered
        if self.state is State.DENIED:
            return self.until is not None
        return self.suspect or self.state in OPEN or self.state in UNSPENT

    @property
    def in_doubt(self) -> bool:
        """Doubt lasts while a worker is looking into it. A twin that waits for a running write may be told of one."""
        return self.state is State.UNKNOWN or (self.state is State.RUNNING and not self.worker)

    @property
    def due(self) -> float | None:
        """When it next needs tidying: never while it is open, or once only its key is left."""
        if self.state in OPEN or (self.key and not self.timeline):
            return None
        return self.until or self.updated + self.retention

    def move(self, state: State, now: float, **details: Any) -> None:
        if state not in TRANSITIONS[self.state]:
            raise AssertionError(f"An operation cannot go from {self.state} to {state}.")
        self.state = state
        self.until = None
        self.log(now, state._value_, **details)
        if state not in OPEN and state not in UNSPENT:
            self.args = self.attributes = None

    def log(self, now: float, event: str, **details: Any) -> None:
        self.updated = now
        self.timeline.append({"at": now, "event": event, **details})
        if len(self.timeline) > LONGEST_TIMELINE:
            del self.timeline[LONGEST_TIMELINE // 4 : -LONGEST_TIMELINE // 2]

    def catch_up(self, now: float) -> bool:
        """Makes the move that the passing of time alone has brought about, if there is one."""
        until = self.until
        if until is None or until > now or self.state is State.PAUSED:
            return False
        if self.state is State.RUNNING:
            self.move(State.UNKNOWN, now, why="lease expired")
            self.active = until
            self.reason = self.reason or "connection"
        elif self.state is State.DENIED:
            self.until = None
        else:
            self.move(State.EXPIRED, now)
        return True

    def take(self, lease: str, now: float, worker: str = "") -> None:
        self.move(State.RUNNING, now)
        self.worker, self.lease, self.until = worker, lease, now + LEASE

    def succeed(self, now: float, **details: Any) -> None:
        self.move(State.DONE, now, **details)
        self.reason = self.detail = None
        self.suspect, self.active = False, now

    def fail(self, now: float, reason: str | None = None, *, suspect: bool = False, **details: Any) -> None:
        self.move(State.FAILED, now, **details)
        self.reason, self.detail, self.suspect = reason, None, suspect
        if not suspect:
            self.key = None

    def clear_suspicion(self) -> None:
        self.suspect, self.key = False, None

    def free_key(self, now: float, **details: Any) -> None:
        self.key = None
        self.answered = True  # or the next identical call would be told of a write that no longer stands
        self.log(now, "released", **details)

    def meet(self, thread: str, now: float) -> None:
        """A model that is told of a doubt is apt to reword the call, whenever and wherever it is told."""
        self.met = now
        if thread != self.thread:
            self.thread = self.lane
        if self.state is State.UNKNOWN:
            self.updated = now

    def add_receipt(self, receipt: str) -> None:
        if receipt not in self.receipts and len(self.receipts) < MOST_RECEIPTS:
            self.receipts.append(receipt)
