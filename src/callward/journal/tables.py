"""The journal's format, and the SQL that every database shares. Parameters are written `?`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeAlias

from callward.contract.errors import JournalError
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import REWORDING_WINDOW, ById, ByKeys, Due, Find, Related, Unsettled
from callward.journal.encoding import searchable, write_record

Statement: TypeAlias = tuple[str, Sequence[Any]]

META = "CREATE TABLE IF NOT EXISTS callward_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)"
READ_META = "SELECT name, value FROM callward_meta"
_SET_META = "INSERT INTO callward_meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"

# One entry for each format version. `{serial}`, `{time}` and `{keyed}` are spelt by each database.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # `body` holds the whole record. The other columns repeat parts of it, to be searched by.
        """CREATE TABLE callward_operations (
            seq {serial}, id TEXT NOT NULL UNIQUE, guard TEXT NOT NULL, lane TEXT NOT NULL, same TEXT NOT NULL,
            thread TEXT NOT NULL, state TEXT NOT NULL, live INTEGER NOT NULL, key TEXT, worker TEXT,
            sent {time}, updated {time} NOT NULL, until {time}, due {time}, body TEXT NOT NULL)""",
        # Their conditions differ so that neither can serve the other's search: PostgreSQL would read it whole.
        "CREATE INDEX callward_same ON callward_operations (same) WHERE live = 1 AND same <> ''",
        "CREATE INDEX callward_thread ON callward_operations (thread, updated) WHERE live = 1 AND sent IS NOT NULL",
        "CREATE INDEX callward_key ON callward_operations (key) WHERE key IS NOT NULL",
        "CREATE INDEX callward_lane ON callward_operations (lane, sent)",
        "CREATE INDEX callward_due ON callward_operations (due) WHERE due IS NOT NULL",
        # Without it, each page of the inbox would read every live record.
        """CREATE INDEX callward_unsettled ON callward_operations (seq)
            WHERE state IN ('awaiting', 'unknown', 'running', 'paused')""",
        "CREATE TABLE callward_receipts (receipt TEXT PRIMARY KEY, operation TEXT NOT NULL) {keyed}",
        # Diagnostics: see `calls.py`. `kind` is a hash of the six texts that follow it.
        """CREATE TABLE callward_kinds (
            kind BIGINT PRIMARY KEY, guard TEXT NOT NULL, tool TEXT NOT NULL, status TEXT NOT NULL,
            reason TEXT NOT NULL, rule TEXT NOT NULL, schema_path TEXT NOT NULL,
            retention {time} NOT NULL, latest {time} NOT NULL) {keyed}""",
        """CREATE TABLE callward_calls (
            seq {serial}, kind BIGINT NOT NULL, caller TEXT NOT NULL, at {time} NOT NULL, first_at {time} NOT NULL,
            calls INTEGER NOT NULL, operation TEXT NOT NULL, trail TEXT NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX callward_calls_kind ON callward_calls (kind, at, seq)",
        "CREATE INDEX callward_calls_caller ON callward_calls (caller, kind, at, seq)",
        """CREATE TABLE callward_counts (
            kind BIGINT NOT NULL, span INTEGER NOT NULL, start BIGINT NOT NULL, calls BIGINT NOT NULL,
            PRIMARY KEY (kind, span, start)) {keyed}""",
    ),
    (),  # See `sqlite_tables.py`.
)
FORMAT = len(MIGRATIONS)

# PostgreSQL is handed every parameter as text.
_TIME, _NUMBER = "CAST(? AS FLOAT)", "CAST(? AS BIGINT)"
SELECT = "SELECT seq, body, 0 FROM callward_operations"
_BY_ID = f"{SELECT} WHERE id = ?"
_BY_KEY = f"{SELECT} WHERE key = ?"
OVERTAKEN = """EXISTS (
        SELECT 1 FROM callward_operations later
        WHERE later.lane = earlier.lane AND later.sent >= earlier.sent
            AND (later.sent > earlier.sent OR later.seq > earlier.seq)
    )"""
BY_KEY_OR_RECEIPT = f"""{_BY_KEY}
    UNION ALL {SELECT} WHERE id = (SELECT operation FROM callward_receipts WHERE receipt = ?)
    UNION ALL {SELECT} WHERE id = (
        SELECT operation FROM callward_receipts WHERE receipt >= ? AND receipt < ? ORDER BY receipt LIMIT 1)"""
RELATED = f"""
    SELECT seq, body, CASE WHEN {OVERTAKEN} THEN 1 ELSE 0 END FROM callward_operations earlier
    WHERE same = ? AND live = 1 AND same <> ''
    UNION ALL {BY_KEY_OR_RECEIPT}
    UNION ALL {SELECT} WHERE thread IN (?, ?) AND live = 1 AND updated >= {_TIME} AND sent IS NOT NULL
        AND (state <> 'running' OR worker <> ? OR until <= {_TIME})"""
_DUE = f"{SELECT} WHERE due <= {_TIME} ORDER BY due LIMIT {_NUMBER}"
UNSETTLED = f"""{SELECT} WHERE state IN ('awaiting', 'unknown', 'running', 'paused')
    AND CASE state WHEN 'unknown' THEN TRUE WHEN 'awaiting' THEN until > {_TIME} ELSE until <= {_TIME} END
    AND seq > COALESCE((SELECT seq FROM callward_operations WHERE id = ?), 0)
    AND guard = COALESCE(?, guard) ORDER BY seq LIMIT {_NUMBER}"""
FINDS = (_BY_ID, _BY_KEY, RELATED, _DUE, UNSETTLED)

# Most saves leave the placing columns as they were, and naming a column rewrites its index.
_PROGRESS, _PLACING = "state, live, worker, updated, until, due, body", "thread, key, sent"
_PROGRESSED, _PLACED = f"?, {_NUMBER}, ?, {_TIME}, {_TIME}, {_TIME}, ?", f"?, ?, {_TIME}"
placing = attrgetter("thread", "key", "sent")
_INSERT = f"""INSERT INTO callward_operations ({_PROGRESS}, {_PLACING}, id, guard, lane, same)
    VALUES ({_PROGRESSED}, {_PLACED}, ?, ?, ?, ?)"""
_UPDATE = f"UPDATE callward_operations SET ({_PROGRESS}) = ({_PROGRESSED}) WHERE id = ?"
_UPDATE_ALL = f"UPDATE callward_operations SET ({_PROGRESS}, {_PLACING}) = ({_PROGRESSED}, {_PLACED}) WHERE id = ?"
_DELETE = "DELETE FROM callward_operations WHERE id = ?"
_ADD_RECEIPT = """INSERT INTO callward_receipts VALUES (?, ?)
    ON CONFLICT (receipt) DO UPDATE SET operation = excluded.operation"""
_DELETE_RECEIPT = "DELETE FROM callward_receipts WHERE receipt = ? AND operation = ?"
SAVES = (_INSERT, _UPDATE, _UPDATE_ALL, _DELETE, _ADD_RECEIPT, _DELETE_RECEIPT)


@dataclass(slots=True, repr=False)
class Save:
    record: Record
    body: str
    statements: list[Statement]


def is_current(meta: dict[str, str]) -> bool:
    return meta.get("format") == str(FORMAT)


def migrate(
    meta: dict[str, str], secret: str | None, address: str, own: Mapping[int, Sequence[str]]
) -> list[Statement]:
    """
    `own` holds the steps, by format, that only this database takes.

    A journal that was deleted under a running guard is made again with the hashing key that the guard has.
    """
    version = meta.get("format", "0")
    if not version.isdecimal() or int(version) > FORMAT:
        raise JournalError(
            f"The journal {address} has format {version}, and this Callward reads up to {FORMAT}. Upgrade Callward."
        )
    formats = range(int(version) + 1, FORMAT + 1)
    steps: list[Statement] = [(sql, ()) for to in formats for sql in (*MIGRATIONS[to - 1], *own.get(to, ()))]
    if "format" not in meta:
        steps.append((_SET_META, ("secret", secret or os.urandom(32).hex())))
    return [*steps, (_SET_META, ("format", str(FORMAT)))]


def check(meta: dict[str, str], secret: str | None, address: str) -> str:
    """Gives the hashing key. With another journal's key, no earlier write would be recognised."""
    if "secret" not in meta:
        raise JournalError(f"The journal {address} is damaged: its hashing key is missing.")
    if secret not in (None, meta["secret"]):
        raise JournalError(f"The journal {address} was replaced by another while in use. Restart this process.")
    return meta["secret"]


def select(find: Find, now: float) -> list[Statement]:
    match find:
        case ById():
            return [(_BY_ID, (searchable(find.id),))]
        case Related():
            of, recent = find.identity, now - REWORDING_WINDOW
            key = of.key or ""  # sqlite3 is slow to bind None
            values = (of.same, key, of.receipt, of.echo, of.echo + "g", of.thread, of.lane, recent, find.worker, now)
            return [(RELATED, values)]
        case ByKeys():
            return [(_BY_KEY, (key,)) for key in find.keys]
        case Due():
            return [(_DUE, (now, find.limit))]
        case Unsettled():
            guard = None if find.guard is None else searchable(find.guard)
            return [(UNSETTLED, (now, now, searchable(find.after), guard, find.limit or 2**62))]


def in_order(rows: list[Any]) -> Iterable[Any]:
    """Each record's row once, oldest first."""
    return {row[0]: row for row in sorted(rows, key=lambda row: (row[0], row[2]))}.values()


def save(record: Record, placed: tuple[Any, ...] | None) -> Save:
    """`placed` is the record's `placing` as it was found, or None if it is new."""
    state, id = record.state, record.id
    if state is State.DROPPED:
        return Save(record, "", [(_DELETE, (id,)), *((_DELETE_RECEIPT, (one, id)) for one in record.receipts)])
    body, place = write_record(record), placing(record)
    progress = (state._value_, int(record.live), record.worker, record.updated, record.until, record.due, body)
    statements: list[Statement]
    if placed is None:
        statements = [(_INSERT, (*progress, *place, id, searchable(record.guard), record.lane, record.same))]
    else:
        statements = [(_UPDATE, (*progress, id)) if place == placed else (_UPDATE_ALL, (*progress, *place, id))]
    if state is State.DONE:
        for receipt in record.receipts:
            statements.append((_ADD_RECEIPT, (receipt, id)))
    return Save(record, body, statements)
