"""Shows a transaction its rows as a view, and turns what it changed there into statements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from callward.engine.operations.finds import Between, Find, Named
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Entry, Transaction, Unread, View
from callward.journal.encoding import decode, encode, read_record, searchable, write_record
from callward.journal.searches import tenant_column
from callward.journal.store import Answer, Statement

_QUEUES = {State.AWAITING: "pending", State.UNKNOWN: "pending", State.PAUSED: "pending", State.APPROVED: "approved"}

# Most saves leave the placing columns as they were, and SQLite rewrites the index of each column that is named.
_PROGRESS = "state, running, live_args_hash, queue, worker, updated, until, holds_until, due, body"
_PLACING = "guard, tenant, caller_hash, caller_tool_hash, subject_hash, key, sent"
_placing = attrgetter(*_PLACING.split(", "))
INSERT = f"INSERT INTO callward_operations ({_PROGRESS}, {_PLACING}, id) VALUES (?{', ?' * 17})"
_UPDATE = f"UPDATE callward_operations SET ({_PROGRESS}) = (?{', ?' * 9}) WHERE id = ?"
_UPDATE_ALL = f"UPDATE callward_operations SET ({_PROGRESS}, {_PLACING}) = (?{', ?' * 16}) WHERE id = ?"
_DELETE = "DELETE FROM callward_operations WHERE id = ?"
_ADD_RECEIPT = """INSERT INTO callward_receipts VALUES (?, ?)
    ON CONFLICT (receipt) DO UPDATE SET operation = excluded.operation"""
_DELETE_RECEIPT = "DELETE FROM callward_receipts WHERE receipt = ? AND operation = ?"

_SET_ENTRY = """INSERT INTO callward_entries AS stored VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, name) DO UPDATE
    SET guard = excluded.guard, due = excluded.due, written = excluded.written, value = excluded.value,
        count = excluded.count"""
_COUNT_ENTRY = f"{_SET_ENTRY} + CASE WHEN stored.due <= excluded.written THEN 0 ELSE stored.count END"
_DELETE_ENTRY = "DELETE FROM callward_entries WHERE scope = ? AND name = ?"


class _Found(NamedTuple):
    """A record, and how it was stored before a decision changed it."""

    record: Record
    body: str
    unknown: dict[str, Any]
    placing: tuple[Any, ...]
    receipts: frozenset[str]


@dataclass(slots=True, repr=False)
class Changes:
    of_records: list[Statement] = field(default_factory=list)
    of_entries: list[Statement] = field(default_factory=list)
    size: int = 0
    """The bytes of the records that are saved."""


def decide(transaction: Transaction[Any], rows: Mapping[Find, Sequence[Any]], now: float) -> tuple[Answer, Changes]:
    """It may raise `Unread`. A transaction that raises anything else saves nothing, and harms no other."""
    try:
        found: dict[str, _Found] = {}
        view = View(now, {find: _objects(find, some, found) if some else [] for find, some in rows.items()})
        answer, changes = Answer(transaction.decide(view)), Changes()
        for record in view.saved.values():
            _save(record, found.get(record.id), changes)
        for place, entry in view.written.items():
            changes.of_entries.append((_SET_ENTRY, _entry_row(entry, now)) if entry else (_DELETE_ENTRY, place))
        for entry in view.counted:
            changes.of_entries.append((_COUNT_ENTRY, _entry_row(entry, now)))
        return answer, changes
    except Unread:
        raise
    except Exception as error:
        return Answer(error=error), Changes()


def new_row(record: Record, body: str) -> tuple[Any, ...]:
    """The parameters of `INSERT`."""
    guard, tenant, *rest = _placing(record)
    return *_progress(record, body), searchable(guard), tenant_column(tenant), *rest, record.id


def _objects(find: Find, rows: Sequence[Any], found: dict[str, _Found]) -> list[Any]:
    if isinstance(find, Named | Between):
        return [
            Entry(decode(f'"{guard}"'), find.scope, name, decode(value), due, count)
            for name, guard, value, due, count in rows
        ]
    bodies = {id: body for _, id, body in sorted(rows)}
    for id, body in bodies.items():
        if id not in found:
            record, unknown = read_record(body)
            found[id] = _Found(record, body, unknown, _placing(record), _receipts(record))
    return [found[id].record for id in bodies]


def _save(record: Record, found: _Found | None, changes: Changes) -> None:
    statements, id = changes.of_records, record.id
    if record.state is State.DROPPED:
        statements.append((_DELETE, (id,)))
    else:
        body = write_record(record, found.unknown if found else None)
        if found is None:
            statements.append((INSERT, new_row(record, body)))
        elif body == found.body:
            return
        elif _placing(record) == found.placing:
            statements.append((_UPDATE, (*_progress(record, body), id)))
        else:
            statements.append((_UPDATE_ALL, new_row(record, body)))
        changes.size += len(body)
    before, after = found.receipts if found else frozenset(), _receipts(record)
    for receipt in before ^ after:
        statements.append((_ADD_RECEIPT if receipt in after else _DELETE_RECEIPT, (receipt, id)))


def _receipts(record: Record) -> frozenset[str]:
    return frozenset(record.receipts if record.state is State.DONE else ())


def _progress(record: Record, body: str) -> tuple[Any, ...]:
    state = record.state
    running = state is State.RUNNING
    return (
        str(state),
        int(running),
        record.args_hash if record.live else None,
        _QUEUES.get(state),
        record.worker if running and not record.doubted else None,
        record.updated,
        record.until,
        record.holds_until,
        record.due,
        body,
    )


def _entry_row(entry: Entry, now: float) -> tuple[Any, ...]:
    return entry.scope, entry.name, searchable(entry.guard), entry.count, entry.due, now, encode(entry.value)
