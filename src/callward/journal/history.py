"""Reads the diagnostics. Each query costs what its answer and the number of kinds cost, whatever the journal holds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from callward.engine.operations.records import Event
from callward.journal.calls import DAY, HOUR, PARTICULARS, Kind, caller_column
from callward.journal.encoding import searchable
from callward.journal.store import Store

_KIND = ", ".join(Kind._fields)
_COUNTED = "SELECT COALESCE(sum(calls), 0) FROM callward_counts WHERE kind = kinds.kind AND span = ? AND start >= ?"

Only = Mapping[str, str | None]
"""What the fields of a `Kind` must be. None lets any through."""


class Place(NamedTuple):
    """Where a row stands in the log."""

    at: float
    seq: int = 0


END = Place(1e15)


@dataclass(frozen=True, slots=True)
class LoggedCall:
    place: Place
    first_at: float
    calls: int
    """How many calls the row stands for: they differ only in time, from `first_at` to `place.at`."""
    kind: Kind
    caller: str
    operation_id: str | None
    particulars: dict[str, Any]
    trail: list[Event]


def latest_calls(
    store: Store, only: Only, limit: int, *, caller: str | None = None, since: float = 0, before: Place = END
) -> list[LoggedCall]:
    """Newest first. It merges the kinds' own indexes, and reads no further into each than could still count."""
    mine, by = ("", ()) if caller is None else ("caller = ? AND ", (caller_column(caller),))
    within = f"FROM callward_calls WHERE {mine}kind = {{}} AND at >= ? AND (at, seq) < (?, ?)"
    newest = f"(SELECT at {within.format('kinds.kind')} ORDER BY at DESC, seq DESC LIMIT 1)"
    page = f"""SELECT at, seq, kind, first_at, calls, caller, operation, body, trail {within.format("?")}
        ORDER BY at DESC, seq DESC LIMIT ?"""
    found = _kinds(store, only, newest, (*by, since, *before))
    heads = sorted(((at, number) for number, (_, at) in found.items() if at is not None), reverse=True)
    floor = heads[limit - 1][0] if len(heads) >= limit else since
    rows: list[Any] = []
    for head, number in heads:
        if head < floor:
            break
        rows = sorted(rows + store.query(page, (*by, number, floor, *before, limit)), reverse=True)[:limit]
        if len(rows) == limit:
            floor = rows[-1][0]
    return [_logged(found[row[2]][0], *row) for row in rows]


def totals(store: Store, only: Only, since: float) -> dict[Kind, int]:
    """Calls of each kind from the start of that hour, most first."""
    start = int(max(since, 0) // HOUR) * HOUR
    midnight = start + -start % DAY
    found = _kinds(store, only, f"({_COUNTED} AND start < ?) + ({_COUNTED})", (HOUR, start, midnight, DAY, midnight))
    return {kind: int(calls) for kind, calls in sorted(found.values(), key=lambda one: (-one[1], one[0])) if calls}


def series(store: Store, guard: str, tool: str, span: int, start: int) -> list[tuple[str, int, int]]:
    """One tool's calls as (status, the start of an hour or a day, how many)."""
    sql = """SELECT status, start, CAST(sum(calls) AS BIGINT)
        FROM callward_kinds kinds CROSS JOIN callward_counts counts
        WHERE counts.kind = kinds.kind AND guard = ? AND tool = ? AND span = ? AND start >= ? GROUP BY status, start"""
    return store.query(sql, (searchable(guard), searchable(tool), span, start))


def _kinds(store: Store, only: Only, figure: str, values: tuple[Any, ...]) -> dict[int, tuple[Kind, Any]]:
    """Each kind that passes the filter, with what the SQL in `figure` says of it."""
    wanted = {name: searchable(value) for name in Kind._fields if (value := only.get(name)) is not None}
    where = " AND ".join(f"{name} = ?" for name in wanted) or "TRUE"
    sql = f"SELECT kind, {_KIND}, {figure} FROM callward_kinds kinds WHERE {where}"
    return {row[0]: (Kind(*map(_text, row[1:-1])), row[-1]) for row in store.query(sql, (*values, *wanted.values()))}


def _logged(kind: Kind, at: float, seq: int, _: int, first_at: float, calls: int, *texts: str) -> LoggedCall:
    caller, operation, body, trail = texts
    particulars = dict(zip(PARTICULARS, json.loads(body), strict=True))
    events = json.loads(trail) if trail else []
    return LoggedCall(Place(at, seq), first_at, calls, kind, _text(caller), operation or None, particulars, events)


def _text(column: str) -> str:
    """Undoes `searchable`."""
    return json.loads(f'"{column}"') if "\\" in column else column
