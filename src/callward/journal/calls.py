"""Diagnostics: one row for each call but a successful read, with ids, reasons and times, and never a value."""

from collections import deque
from typing import Any, NamedTuple

from callward.engine.records import Event
from callward.journal.store import Store
from callward.journal.tables import encode, searchable

# Rows wait here for the next flush. If the journal cannot keep up, the oldest are lost; operations never are.
_MOST_WAITING = 20_000
_TIDY_BATCH = 5_000


class CallEntry(NamedTuple):
    at: float
    guard: str
    tenant: str | None
    caller: str
    conversation: str | None
    tool: str
    """Empty for an unknown tool, whose name is the model's own text."""
    status: str
    reason: str | None
    rule: str | None
    schema_path: str | None
    operation_id: str | None
    replayed: bool
    attempts: int
    trail: tuple[Event, ...]


class CallLog:
    def __init__(self, store: Store, retention: float) -> None:
        self._store, self._retention = store, retention
        self.waiting: deque[CallEntry] = deque(maxlen=_MOST_WAITING)

    def flush(self) -> None:
        rows = [self._row(self.waiting.popleft()) for _ in range(len(self.waiting))]
        if rows:
            insert = "INSERT INTO callward_calls (at, due, guard, tool, status, body) VALUES (?, ?, ?, ?, ?, ?)"
            self._store.write([(insert, rows)])

    def tidy(self, now: float) -> bool:
        """Says whether more may be due."""
        due = self._store.query("SELECT seq FROM callward_calls WHERE due <= ? LIMIT ?", (now, _TIDY_BATCH))
        if due:
            self._store.write([("DELETE FROM callward_calls WHERE seq = ?", due)])
        return len(due) == _TIDY_BATCH

    def _row(self, entry: CallEntry) -> tuple[Any, ...]:
        due = entry.at + self._retention
        return entry.at, due, searchable(entry.guard), searchable(entry.tool), entry.status, encode(entry)
