"""The journal's format, and the SQL that every database shares. Parameters are written `?`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeAlias

from callward.contract.errors import JournalError
from callward.engine.records import Record, State
from callward.engine.transactions import REWORDING_WINDOW, ById, ByKeys, Due, Find, Related, Unsettled

Statement: TypeAlias = tuple[str, Sequence[Any]]

META = "CREATE TABLE IF NOT EXISTS callward_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)"

# One entry for each format version. `{serial}`, `{time}` and `{keyed}` are spelt by each database.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # `body` holds the whole record. The other columns repeat parts of it, to be searched by.
        """CREATE TABLE callward_operations (
            seq {serial}, id TEXT NOT NULL UNIQUE, guard TEXT NOT NULL, lane TEXT NOT NULL, same TEXT NOT NULL,
            thread TEXT NOT NULL, state TEXT NOT NULL, live INTEGER NOT NULL, key TEXT, worker TEXT,
            sent {time}, updated {time} NOT NULL, until {time}, due {time}, body TEXT NOT NULL)""",
        "CREATE INDEX callward_same ON callward_operations (same) WHERE live = 1",
        "CREATE INDEX callward_thread ON callward_operations (thread, updated) WHERE live = 1",
        "CREATE INDEX callward_key ON callward_operations (key) WHERE key IS NOT NULL",
        "CREATE INDEX callward_lane ON callward_operations (lane, sent)",
        "CREATE INDEX callward_due ON callward_operations (due) WHERE due IS NOT NULL",
        """CREATE INDEX callward_unsettled ON callward_operations (seq)
            WHERE state IN ('awaiting', 'unknown', 'running', 'paused')""",
        "CREATE TABLE callward_receipts (receipt TEXT PRIMARY KEY, operation TEXT NOT NULL) {keyed}",
        """CREATE TABLE callward_calls (
            seq {serial}, at {time} NOT NULL, due {time} NOT NULL, guard TEXT NOT NULL, tool TEXT NOT NULL,
            status TEXT NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX callward_calls_due ON callward_calls (due)",
    ),
)
FORMAT = len(MIGRATIONS)

_STORED = tuple(field.name for field in fields(Record) if field.name != "overtaken")
_stored_values = attrgetter(*_STORED)
# ASCII only, so that NUL and half surrogate pairs are safe in any database.
encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_SELECT = "SELECT seq, body, 0 FROM callward_operations"
_RELATED = f"""
    SELECT seq, body, CASE WHEN EXISTS (
        SELECT 1 FROM callward_operations later
        WHERE later.lane = earlier.lane AND later.sent >= earlier.sent
            AND (later.sent > earlier.sent OR later.seq > earlier.seq)
    ) THEN 1 ELSE 0 END FROM callward_operations earlier WHERE same = ? AND live = 1
    UNION ALL {_SELECT} WHERE key = ?
    UNION ALL {_SELECT} WHERE id = (SELECT operation FROM callward_receipts WHERE receipt = ?)
    UNION ALL {_SELECT} WHERE id = (SELECT operation FROM callward_receipts WHERE receipt >= ? AND receipt < ? LIMIT 1)
    UNION ALL {_SELECT} WHERE thread = ? AND live = 1 AND updated >= ? AND sent IS NOT NULL
        AND (state <> 'running' OR worker <> ? OR until <= ?)"""
_UNSETTLED = f"""{_SELECT} WHERE state IN ('awaiting', 'unknown', 'running', 'paused')
    AND CASE state WHEN 'unknown' THEN TRUE WHEN 'awaiting' THEN until > ? ELSE until <= ? END"""
_CHANGING = "thread, state, live, key, worker, sent, updated, until, due, body"
_INSERT = f"INSERT INTO callward_operations ({_CHANGING}, id, guard, lane, same) VALUES ({', '.join('?' * 14)})"
_UPDATE = f"UPDATE callward_operations SET ({_CHANGING}) = ({', '.join('?' * 10)}) WHERE id = ?"
_ADD_RECEIPT = """INSERT INTO callward_receipts VALUES (?, ?)
    ON CONFLICT (receipt) DO UPDATE SET operation = excluded.operation"""


def migrations_from(version: int, address: str) -> Iterable[str]:
    if version > FORMAT:
        raise JournalError(
            f"The journal {address} has format {version}, and this Callward reads up to {FORMAT}. Upgrade Callward."
        )
    return (statement for migration in MIGRATIONS[version:] for statement in migration)


def searchable(text: str) -> str:
    """The spelling of a name in a column."""
    return encode(text)[1:-1]


def select(find: Find, now: float) -> Statement:
    match find:
        case ById():
            return f"{_SELECT} WHERE id = ?", (searchable(find.id),)
        case Related():
            of = find.identity
            recent = now - REWORDING_WINDOW
            return _RELATED, (of.same, of.key, of.receipt, of.echo, of.echo + "g", of.thread, recent, find.worker, now)
        case ByKeys():
            return f"{_SELECT} WHERE key IN ({', '.join('?' * len(find.keys))})", find.keys
        case Due():
            return f"{_SELECT} WHERE due <= ? ORDER BY due LIMIT ?", (now, find.limit)
        case Unsettled():
            guard = () if find.guard is None else (searchable(find.guard),)
            sql = f"{_UNSETTLED} {'AND guard = ?' if guard else ''} ORDER BY seq LIMIT ?"
            return sql, (now, now, *guard, find.limit or 2**62)


def read_records(rows: list[Any]) -> list[Record]:
    """Each record once, oldest first."""
    if len(rows) > 1:
        rows = list({row[0]: row for row in sorted(rows, key=lambda row: (row[0], row[2]))}.values())
    try:
        records = [Record(**json.loads(body), overtaken=bool(overtaken)) for _, body, overtaken in rows]
        for record in records:
            record.state = State(record.state)
    except (ValueError, TypeError):
        raise JournalError("The journal is damaged: an operation's record cannot be read.") from None
    return records


def save(changed: Iterable[Record], found: list[Record]) -> list[Statement]:
    known = {record.id for record in found}
    statements: list[Statement] = []
    for record in changed:
        if record.state is State.DROPPED:
            statements.append(("DELETE FROM callward_operations WHERE id = ?", (record.id,)))
            forget = "DELETE FROM callward_receipts WHERE receipt = ? AND operation = ?"
            statements += [(forget, (receipt, record.id)) for receipt in record.receipts]
            continue
        body = encode(dict(zip(_STORED, _stored_values(record), strict=True)))
        row = (record.thread, record.state.value, int(record.live), record.key, record.worker, record.sent)
        times = (record.updated, record.until, record.due)
        if record.id in known:
            statements.append((_UPDATE, (*row, *times, body, record.id)))
        else:
            fixed = (record.id, searchable(record.guard), record.lane, record.same)
            statements.append((_INSERT, (*row, *times, body, *fixed)))
        if record.state is State.DONE:
            statements += [(_ADD_RECEIPT, (receipt, record.id)) for receipt in record.receipts]
    return statements
