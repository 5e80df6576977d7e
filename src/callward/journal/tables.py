"""The journal's format, and the SQL that every database shares. Parameters are written `?`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeAlias

from callward.contract.errors import JournalError
from callward.engine.records import Record, State
from callward.engine.transactions import REWORDING_WINDOW, ById, ByKeys, Due, Find, Related, Unsettled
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
        "CREATE INDEX callward_same ON callward_operations (same) WHERE live = 1 AND same <> ''",
        "CREATE INDEX callward_thread ON callward_operations (thread, updated) WHERE live = 1 AND sent IS NOT NULL",
        "CREATE INDEX callward_key ON callward_operations (key) WHERE key IS NOT NULL",
        "CREATE INDEX callward_lane ON callward_operations (lane, sent)",
        "CREATE INDEX callward_due ON callward_operations (due) WHERE due IS NOT NULL",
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
    (
        # Running records are few and soon change, so one index holds them, and spares each write two others.
        *(f"DROP INDEX callward_{name}" for name in ("same", "thread", "lane", "unsettled")),
        "CREATE INDEX callward_running ON callward_operations (lane, same, thread) WHERE state = 'running'",
        # The conditions differ so that no index can serve another's search: PostgreSQL would read it whole.
        "CREATE INDEX callward_same ON callward_operations (same) WHERE live = 1 AND state <> 'running' AND same <> ''",
        """CREATE INDEX callward_thread ON callward_operations (thread, updated)
            WHERE live = 1 AND state <> 'running' AND sent IS NOT NULL""",
        "CREATE INDEX callward_lane ON callward_operations (lane, sent) WHERE sent IS NOT NULL",
        # Without it, each page of the inbox would read every live record. For `IN`, SQLite builds a table at each save.
        """CREATE INDEX callward_unsettled ON callward_operations (seq)
            WHERE (state = 'awaiting' OR state = 'unknown' OR state = 'paused')""",
    ),
)
FORMAT = len(MIGRATIONS)

# PostgreSQL is handed every parameter as text.
_TIME, _NUMBER = "CAST(? AS FLOAT)", "CAST(? AS BIGINT)"
_SELECT = "SELECT seq, body, 0 FROM callward_operations"
_BY_ID = f"{_SELECT} WHERE id = ?"
_BY_KEY = f"{_SELECT} WHERE key = ?"
_OVERTAKEN = """EXISTS (
    SELECT 1 FROM callward_operations later
    WHERE later.lane = earlier.lane AND later.sent >= earlier.sent
        AND (later.sent > earlier.sent OR later.seq > earlier.seq))"""
_AT_REST = "live = 1 AND state <> 'running'"
_RECENT = f"{_SELECT} WHERE thread = ? AND updated >= {_TIME} AND {_AT_REST} AND sent IS NOT NULL"
_RELATED = f"""
    SELECT seq, body, CASE WHEN {_OVERTAKEN} THEN 1 ELSE 0 END FROM callward_operations earlier
        WHERE same = ? AND {_AT_REST} AND same <> ''
    UNION ALL SELECT seq, body, CASE WHEN same = ? AND {_OVERTAKEN} THEN 1 ELSE 0 END FROM callward_operations earlier
        WHERE lane = ? AND state = 'running' AND CASE WHEN same = ? THEN TRUE
            ELSE (thread = ? OR thread = lane) AND updated >= {_TIME} AND (worker <> ? OR until <= {_TIME}) END
    UNION ALL {_RECENT} UNION ALL {_RECENT}
    UNION ALL {_BY_KEY}
    UNION ALL {_SELECT} WHERE id = (SELECT operation FROM callward_receipts WHERE receipt = ?)
    UNION ALL {_SELECT} WHERE id = (
        SELECT operation FROM callward_receipts WHERE receipt >= ? AND receipt < ? ORDER BY receipt LIMIT 1)"""
_DUE = f"{_SELECT} WHERE due <= {_TIME} ORDER BY due LIMIT {_NUMBER}"
_ON_PAGE = "> COALESCE((SELECT seq FROM callward_operations WHERE id = ?), 0) AND guard = COALESCE(?, guard)"
# `+ 0` keeps a planner from walking the whole table in order to find the few that are running.
_UNSETTLED = f"""
    SELECT * FROM (
        {_SELECT} WHERE (state = 'awaiting' OR state = 'unknown' OR state = 'paused')
            AND CASE state WHEN 'unknown' THEN TRUE WHEN 'awaiting' THEN until > {_TIME} ELSE until <= {_TIME} END
            AND seq {_ON_PAGE} ORDER BY seq LIMIT {_NUMBER}) at_rest
    UNION ALL SELECT seq + 0, body, 0 FROM callward_operations
        WHERE state = 'running' AND until <= {_TIME} AND seq + 0 {_ON_PAGE}
    ORDER BY 1 LIMIT {_NUMBER}"""
FINDS = (_BY_ID, _BY_KEY, _RELATED, _DUE, _UNSETTLED)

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


def migrate(meta: dict[str, str], secret: str | None, address: str) -> list[Statement]:
    """A journal that was deleted under a running guard is made again with the hashing key that the guard has."""
    version = meta.get("format", "0")
    if not version.isdecimal() or int(version) > FORMAT:
        raise JournalError(
            f"The journal {address} has format {version}, and this Callward reads up to {FORMAT}. Upgrade Callward."
        )
    steps: list[Statement] = [(sql, ()) for migration in MIGRATIONS[int(version) :] for sql in migration]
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
            running = (of.same, of.lane, of.same, of.thread, recent, find.worker, now)
            done = (of.key or "", of.receipt, of.echo, of.echo + "g")
            return [(_RELATED, (of.same, *running, of.thread, recent, of.lane, recent, *done))]
        case ByKeys():
            return [(_BY_KEY, (key,)) for key in find.keys]
        case Due():
            return [(_DUE, (now, find.limit))]
        case Unsettled():
            guard = None if find.guard is None else searchable(find.guard)
            page = (now, searchable(find.after), guard, find.limit or 2**62)
            return [(_UNSETTLED, (now, *page, *page))]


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
