"""The journal in one SQLite file, which the processes of one machine can share."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakSet

from callward.contract.errors import JournalError
from callward.engine.operations.finds import Find
from callward.engine.operations.transactions import Transaction, Unread
from callward.journal import formats, tables
from callward.journal.changes import Changes
from callward.journal.searches import select
from callward.journal.sqlite.connection import Connection
from callward.journal.store import Answer, Write
from callward.journal.views import decide

T = TypeVar("T")

BUSY_TIMEOUT = 10.0
_SPELLING = {"serial": "INTEGER PRIMARY KEY", "order": "INTEGER PRIMARY KEY", "time": "REAL", "keyed": "WITHOUT ROWID"}
_is_durable = attrgetter("durable")

_stores: "WeakSet[SqliteStore]" = WeakSet()
_opening = RLock()
_creating = Lock()


class SqliteStore:
    lanes = 1

    def __init__(self, path: Path | None, now: Callable[[], float] = time.time) -> None:
        """With no path it lives in memory, which is for tests alone."""
        self.address = str(path or ":memory:")
        self._path, self._now = path, now
        self._lock = RLock()
        self._connection: Connection | None = None
        self._secret: str | None = None
        if path:
            with _opening:
                _stores.add(self)

    def exists(self) -> bool:
        if self._path is None:
            return True
        try:
            if not self._path.exists():
                return False
            with closing(
                sqlite3.connect(f"{self._path.as_uri()}?mode=rw", timeout=BUSY_TIMEOUT, uri=True)
            ) as connection:
                return bool(_meta(connection))
        except (sqlite3.Error, OSError) as error:
            raise JournalError(f"The journal {self.address} cannot be used: {error}.") from error

    def secret(self) -> bytes:
        # Once it is known, callers who start together need not queue behind a transaction for it.
        return bytes.fromhex(self._secret or self._use(lambda _: self._secret or ""))

    def run(self, batch: Sequence[Transaction[Any]]) -> list[Answer]:
        if len(batch) == 1 and batch[0].only_reads:
            return [self._use(partial(self._read, batch[0]))]

        def run(connection: Connection) -> "list[Answer]":
            connection.begin(any(map(_is_durable, batch)))
            answers, now, size = [], self._now(), 0
            for transaction in batch:
                answer, changes = _decide(connection, transaction, now)
                answers.append(answer)
                for saved in changes.records.values():
                    size += len(saved.body)
                for statement in changes.writes():
                    connection.execute_many(*statement)
            connection.commit(size)
            return answers

        return self._use(run)

    def write(self, statements: Iterable[Write]) -> None:
        def write(connection: Connection) -> None:
            connection.begin(durable=False)
            for sql, rows in statements:
                connection.execute_many(sql, rows)
            connection.commit()

        self._use(write)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        rows: list[Any] = self._use(lambda connection: connection.execute(sql, parameters).fetchall())
        return rows

    def scrub(self) -> None:
        with self._lock:
            if self._connection and self._use(Connection.scrub):
                self._use(Connection.start_log, waits=False)

    def close(self) -> None:
        with self._lock, suppress(JournalError):
            if self._connection:
                self._use(Connection.scrub)
        self._disconnect()

    def _read(self, transaction: Transaction[Any], connection: Connection) -> Answer:
        """In WAL mode a reader waits for no writer, and keeps none waiting."""
        connection.execute("BEGIN")
        answer = _decide(connection, transaction, self._now())[0]
        connection.execute("COMMIT")
        return answer

    def _disconnect(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    def _use(self, work: Callable[[Connection], T], waits: bool = True) -> T:
        """Not a context manager, since an interrupt can come between one and its block, and leave the lock held."""
        with self._lock:
            try:
                connection = self._connection or self._open()
                connection.wait_for_locks(BUSY_TIMEOUT if waits else 0)
                return work(connection)
            except BaseException as error:
                # Closing rolls back, and lets the next call find a file that has been mended or replaced.
                with suppress(sqlite3.Error):
                    if self._path:
                        self._disconnect()
                    elif self._connection:
                        self._connection.raw.rollback()
                if isinstance(error, sqlite3.Error | OSError):
                    raise JournalError(f"The journal {self.address} cannot be used: {error}.") from error
                raise

    def _open(self) -> Connection:
        if self._path:
            _create_private(self._path)
        self._connection = connection = Connection(self.address, BUSY_TIMEOUT)
        connection.set_up()
        if self._path:
            _make_private(self._path)
        if not formats.is_current(_meta(connection.raw)):
            self._migrate(connection)
        self._secret = formats.check(_meta(connection.raw), self._secret, self.address)
        return connection

    def _migrate(self, connection: Connection) -> None:
        def query(sql: str, parameters: Sequence[Any]) -> list[Any]:
            return connection.execute(sql, parameters).fetchall()

        connection.begin(durable=True)
        connection.execute(tables.META)
        for sql, rows in formats.migrate(query, self._secret, self.address):
            for row in rows:
                connection.execute(sql.format_map(_SPELLING), row)
        connection.commit()


def _decide(connection: Connection, transaction: Transaction[Any], now: float) -> tuple[Answer, Changes]:
    rows: dict[Find, list[Any]] = {}
    unread = transaction.reads
    while True:
        for find in unread:
            rows[find] = connection.execute(*select(find, now)).fetchall()
        try:
            return decide(transaction, rows, now)[:2]
        except Unread as more:
            unread = (more.find,)


def _meta(connection: sqlite3.Connection) -> dict[str, str]:
    exists = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'callward_meta'").fetchall()
    return dict(connection.execute(formats.READ_META)) if exists else {}


def _create_private(path: Path) -> None:
    """SQLite gives its side files the same mode. Touching a file that is open would drop SQLite's locks on it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _creating, suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


def _make_private(path: Path) -> None:
    """For a journal that was copied, restored, or made empty beforehand."""
    for suffix in ("", "-wal", "-shm"):
        file = Path(f"{path.resolve()}{suffix}")
        with suppress(OSError):
            if (mode := file.stat().st_mode) & 0o077:
                file.chmod(mode & 0o700)


_held_over_fork: list[SqliteStore] = []


def _close_before_fork() -> None:
    """A connection that crosses a fork can corrupt the file, even if the child never uses it."""
    _opening.acquire()
    _held_over_fork.extend(_stores)
    for store in _held_over_fork:
        store._lock.acquire()
        store._disconnect()


def _release_after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop()._lock.release()
    _opening.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )
