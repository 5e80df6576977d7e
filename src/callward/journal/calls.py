"""
Diagnostics: every call but a successful read, with ids, reasons and times, and never a value.

Calls with the same guard, tool, status, reason and rule are of one *kind*. Kinds are few, so a filter picks kinds and
one index serves every filter. Each kind's calls are also counted by the hour and by the day.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate, chain
from typing import Any, NamedTuple, TypeAlias

from callward.contract.errors import JournalError
from callward.engine.operations.records import Event
from callward.journal.encoding import encode, searchable
from callward.journal.store import Store

HOUR, DAY = 3_600, 86_400

# Entries wait for the next flush. If the journal cannot keep up, the oldest are lost; operations never are.
_MOST_WAITING = 100_000
_MOST_RETRIED = 5_000
_DROP_BATCH = 5_000
_ROWS_AT_ONCE = 50

_ADD_KIND = """INSERT INTO callward_kinds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (kind) DO UPDATE SET retention = excluded.retention, latest = CASE
        WHEN excluded.latest > callward_kinds.latest THEN excluded.latest ELSE callward_kinds.latest END"""
_COUNT = """INSERT INTO callward_counts VALUES (?, ?, ?, ?)
    ON CONFLICT (kind, span, start) DO UPDATE SET calls = callward_counts.calls + excluded.calls"""
_ADD_CALLS = "INSERT INTO callward_calls (kind, caller, body, first_at, at, calls, operation, trail) VALUES "
_ROW = "(?, ?, ?, ?, ?, ?, ?, ?)"
_OLDEST = f"""SELECT kind, guard, retention, latest, (SELECT min(at) FROM callward_calls WHERE kind = kinds.kind),
    (SELECT min(start) + {HOUR} FROM callward_counts WHERE kind = kinds.kind AND span = {HOUR}),
    (SELECT min(start) + {DAY} FROM callward_counts WHERE kind = kinds.kind AND span = {DAY})
    FROM callward_kinds kinds"""
_OLD_CALLS = f"""SELECT calls, at, seq FROM callward_calls WHERE kind = ? AND at <= ?
    ORDER BY at, seq LIMIT {_DROP_BATCH}"""
_DROP_CALLS = "DELETE FROM callward_calls WHERE kind = ? AND (at, seq) <= (?, ?)"
_DROP_COUNTS = "DELETE FROM callward_counts WHERE kind = ? AND span = ? AND start <= ?"
_DROP_KIND = "DELETE FROM callward_kinds WHERE kind = ? AND latest <= ?"


class Kind(NamedTuple):
    """A part that it lacks is empty."""

    guard: str
    tool: str
    """Empty for an unknown tool, whose name is the model's own text."""
    status: str
    reason: str
    rule: str
    schema_path: str


PARTICULARS = ("tenant", "conversation", "detail", "cause", "replayed", "attempts")
CallEntry: TypeAlias = tuple[float, tuple[Any, ...], str | None, tuple[Event, ...]]
"""Time, likeness, operation id and trail. A likeness is the fields of `Kind`, the caller's id, then `PARTICULARS`."""


class CallLog:
    def __init__(self, store: Store, retention: float) -> None:
        self._store, self._retention = store, retention
        self.waiting: deque[CallEntry] = deque(maxlen=_MOST_WAITING)

    def flush(self) -> None:
        entries = [self.waiting.popleft() for _ in range(len(self.waiting))]
        if not entries:
            return
        try:
            self._store.write(list(self._statements(entries)))
        except JournalError:
            self.waiting.extendleft(reversed(entries[-_MOST_RETRIED:]))
            raise

    def tidy(self, now: float) -> bool:
        """Says whether more may be due."""
        return any(dropped >= _DROP_BATCH for dropped in accumulate(drop_calls(self._store, now)))

    def _statements(self, entries: list[CallEntry]) -> Iterator[tuple[str, Sequence[Sequence[Any]]]]:
        rows, hours = _fold(entries)
        counts: Counter[tuple[int, int, int]] = Counter()
        kinds: dict[tuple[Any, ...], int] = {}
        for (kind, hour), calls in hours.items():
            number, start = kind[0], int(hour) * HOUR
            counts[number, HOUR, start] += calls
            counts[number, DAY, start - start % DAY] += calls
            kinds[kind] = max(kinds.get(kind, 0), start + HOUR)
        # In one order, so that two hosts cannot deadlock.
        yield _ADD_KIND, sorted((*kind, self._retention, latest) for kind, latest in kinds.items())
        yield _COUNT, sorted((*bucket, calls) for bucket, calls in counts.items())
        whole = len(rows) - len(rows) % _ROWS_AT_ONCE
        bundles = [list(chain(*rows[at : at + _ROWS_AT_ONCE])) for at in range(0, whole, _ROWS_AT_ONCE)]
        yield _ADD_CALLS + ", ".join([_ROW] * _ROWS_AT_ONCE), bundles
        yield _ADD_CALLS + _ROW, rows[whole:]


def drop_calls(store: Store, now: float, age: float | None = None, guard: str | None = None) -> Iterator[int]:
    """Drops what is older than `age`, or else than its own guard's retention. Yields how many calls each batch held."""
    for kind, name, retention, latest, first_call, *first_counts in store.query(_OLDEST):
        if guard is not None and name != searchable(guard):
            continue
        cutoff = max(now - (retention if age is None else age), 0)
        while first_call is not None and first_call <= cutoff and (old := store.query(_OLD_CALLS, (kind, cutoff))):
            store.write([(_DROP_CALLS, [(kind, *old[-1][1:])])])
            yield sum(row[0] for row in old)
        if any(end is not None and end <= cutoff for end in first_counts) or latest <= cutoff - DAY:
            spans = [(kind, span, int(cutoff) - span) for span in (HOUR, DAY)]
            store.write([(_DROP_KIND, [(kind, cutoff - DAY)]), (_DROP_COUNTS, spans)])


def caller_column(caller: str) -> str:
    """PostgreSQL refuses an index entry of more than about 2,700 bytes, and that would fail the whole flush."""
    return searchable(caller[:200])


def _fold(entries: list[CallEntry]) -> tuple[list[list[Any]], dict[tuple[Any, float], int]]:
    """One row for calls that differ only in time, and the number of calls by kind and hour."""
    groups: dict[tuple[Any, ...], list[CallEntry]] = {}
    for entry in entries:
        groups.setdefault((entry[1], entry[0] // HOUR), []).append(entry)
    rows: list[list[Any]] = []
    hours: dict[tuple[Any, float], int] = {}
    for (likeness, hour), alike in groups.items():
        kind, caller, body = _kind_row(likeness[:6]), caller_column(likeness[6]), encode(likeness[7:])
        hours[kind, hour] = hours.get((kind, hour), 0) + len(alike)
        by_operation: dict[str | None, list[Any]] = {}
        for at, _, operation, trail in alike:
            if not trail and (row := by_operation.get(operation)):
                row[4] = at
                row[5] += 1
                continue
            rows.append(row := [kind[0], caller, body, at, at, 1, operation or "", encode(trail) if trail else ""])
            if not trail:
                by_operation[operation] = row
    return rows, hours


@lru_cache(maxsize=4096)
def _kind_row(parts: tuple[str | None, ...]) -> tuple[Any, ...]:
    texts = [searchable(part or "") for part in parts]
    return int.from_bytes(sha256(encode(texts).encode()).digest()[:8], signed=True), *texts
