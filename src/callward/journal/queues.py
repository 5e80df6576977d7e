"""
Lists and counts the operations that wait, for `inbox.py` to read. It is saved with each move into or out of a queue.

A waiting operation has one row under each *term* that it can be found by. An ordinary write never waits, and has none.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from callward.engine.operations.records import UNSPENT, Record, State
from callward.journal.calls import DAY, name_column
from callward.journal.leads import subject_values
from callward.journal.searches import tenant_column
from callward.journal.store import Write

_QUEUES = {State.AWAITING: "pending", State.UNKNOWN: "pending", State.PAUSED: "pending", State.APPROVED: "approved"}

_LIST = """INSERT INTO callward_waiting (term, at, id, guard, tenant, tool, caller, conversation, opens, ends)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
_UNLIST = "DELETE FROM callward_waiting WHERE term = ? AND at = ? AND id = ?"
_COUNT = """INSERT INTO callward_waiting_counts (queue, tenant, guard, tool, day, waiting) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (queue, tenant, guard, tool, day)
    DO UPDATE SET waiting = callward_waiting_counts.waiting + excluded.waiting"""
_DROP_EMPTY = """DELETE FROM callward_waiting_counts
    WHERE queue = ? AND tenant = ? AND guard = ? AND tool = ? AND day = ? AND waiting = 0"""


class Listing(NamedTuple):
    queue: str
    about: tuple[str, ...]
    at: float
    id: str
    guard: str
    tenant: str
    tool: str
    caller: str
    conversation: str | None
    opens: float | None
    """A pause concerns nobody until it is overdue."""
    ends: float | None
    """An approval expires then, whether or not anyone is there to record it."""

    def terms(self) -> Iterator[str]:
        yield self.queue
        for name in ("tenant", "tool", "caller", "conversation"):
            if (value := getattr(self, name)) is not None:
                yield term(self.queue, name, value)
        yield from (term(self.queue, "about", value) for value in self.about)


def queue_of(record: Record) -> str | None:
    return None if record.observed else _QUEUES.get(record.state)


def term(queue: str, name: str, column: str) -> str:
    return f"{queue} {name} {column}"


def column_of(name: str, value: str | None) -> str | None:
    """How a filter's value is spelt in a listing."""
    if name == "tenant":
        return tenant_column(value)
    return None if value is None else name_column(value.lower() if name == "tool" else value)


def listing_of(record: Record) -> Listing | None:
    if not (queue := queue_of(record)):
        return None
    names = ("guard", "tenant", "tool", "caller", "conversation")
    columns: dict[str, Any] = {name: column_of(name, getattr(record, name)) for name in names}
    opens = record.until if record.state is State.PAUSED else None
    ends = record.until if record.state in UNSPENT else None
    return Listing(queue, subject_values(record.subject), record.created, record.id, **columns, opens=opens, ends=ends)


def writes(left: Iterable[Listing], joined: Iterable[Listing]) -> Iterator[Write]:
    counts: Counter[tuple[Any, ...]] = Counter()
    for sql, listings, step in ((_UNLIST, left, -1), (_LIST, joined, 1)):
        rows = []
        for one in listings:
            counts[one.queue, one.tenant, one.guard, one.tool, int(one.at // DAY) * DAY] += step
            rows += [(name, *(one[2:] if step > 0 else one[2:4])) for name in one.terms()]
        if rows:
            yield sql, rows
    # In one order, so that two hosts cannot deadlock.
    if changed := sorted((*place, step) for place, step in counts.items() if step):
        yield _COUNT, changed
    if fewer := [row[:-1] for row in changed if row[-1] < 0]:
        yield _DROP_EMPTY, fewer
