"""The journal in one SQLite file, which the processes of one machine can share."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakSet

from callward.contract.errors import JournalError
from callward.engine.transactions import Transaction
from callward.journal import tables
from callward.journal.store import Answer, decide

T = TypeVar("T")

BUSY_TIMEOUT = 10.0
_SPELLING = {"serial": "INTEGER PRIMARY KEY", "time": "REAL", "keyed": "WITHOUT ROWID"}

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
        self._connection: sqlite3.Connection | None = None
        self._durable: bool | None = None
        self._secret: str | None = None
        self._scrubbed = 0
        """How many rows the connection had changed at the last scrub."""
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
        return self._use(self._run, batch)

    def write(self, statements: Iterable[tuple[str, Sequence[Sequence[Any]]]]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            self._begin(connection, durable=False)
            for sql, rows in statements:
                connection.executemany(sql, rows)
            connection.execute("COMMIT")

        self._use(write)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        rows: list[Any] = self._use(lambda connection: connection.execute(sql, parameters).fetchall())
        return rows

    def scrub(self) -> None:
        with self._lock:
            if self._connection and self._connection.total_changes != self._scrubbed and self._use(_empty_wal):
                self._scrubbed = self._connection.total_changes

    def close(self) -> None:
        with suppress(JournalError):
            self.scrub()
        self._disconnect()

    def _disconnect(self) -> None:
        with self._lock:
            connection, self._connection, self._durable, self._scrubbed = self._connection, None, None, 0
            if connection:
                connection.close()

    def _run(self, connection: sqlite3.Connection, batch: Sequence[Transaction[Any]]) -> list[Answer]:
        answers = []
        self._begin(connection, any(transaction.durable for transaction in batch))
        now = self._now()
        for transaction in batch:
            rows = [row for find in tables.select(transaction.find, now) for row in connection.execute(*find)]
            answer, saves = decide(transaction, rows, now)
            answers.append(answer)
            for save in saves:
                for statement in save.statements:
                    connection.execute(*statement)
        connection.execute("COMMIT")
        return answers

    def _begin(self, connection: sqlite3.Connection, durable: bool) -> None:
        if durable is not self._durable:
            # In WAL mode FULL syncs at each commit. NORMAL does not, and still cannot corrupt the file.
            connection.execute("PRAGMA synchronous = FULL" if durable else "PRAGMA synchronous = NORMAL")
            self._durable = durable
        connection.execute("BEGIN IMMEDIATE")

    def _use(self, work: Callable[..., T], *arguments: Any) -> T:
        """Not a context manager, since an interrupt can come between one and its block, and leave the lock held."""
        with self._lock:
            try:
                return work(self._connection or self._open(), *arguments)
            except BaseException as error:
                # Closing rolls back, and lets the next call find a file that has been mended or replaced.
                with suppress(sqlite3.Error):
                    if self._path:
                        self._disconnect()
                    elif self._connection:
                        self._connection.rollback()
                if isinstance(error, sqlite3.Error | OSError):
                    raise JournalError(f"The journal {self.address} cannot be used: {error}.") from error
                raise

    def _open(self) -> sqlite3.Connection:
        if self._path:
            _create_private(self._path)
        self._connection = connection = sqlite3.connect(
            self.address, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False
        )
        # A write touches a few bytes in each of ten pages, and whole pages are what gets logged and synced.
        connection.execute("PRAGMA page_size = 2048")
        connection.execute("PRAGMA wal_autocheckpoint = 4000")
        _switch_to_wal(connection)
        if self._path:
            _make_private(self._path)
        connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        connection.execute("PRAGMA secure_delete = ON")
        if not tables.is_current(_meta(connection)):
            self._migrate(connection)
        self._secret = tables.check(_meta(connection), self._secret, self.address)
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        self._begin(connection, durable=True)
        connection.execute(tables.META)
        for sql, values in tables.migrate(_meta(connection), self._secret, self.address):
            connection.execute(sql.format_map(_SPELLING), values)
        connection.execute("COMMIT")


def _meta(connection: sqlite3.Connection) -> dict[str, str]:
    exists = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'callward_meta'").fetchall()
    return dict(connection.execute(tables.READ_META)) if exists else {}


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


def _empty_wal(connection: sqlite3.Connection) -> bool:
    """It keeps writers out while it waits for readers, so it waits only a moment. Says whether it got through."""
    connection.execute("PRAGMA busy_timeout = 50")
    ((busy, _, _),) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT * 1000:.0f}")
    return not busy


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """SQLite does not wait out a rival for this one, and many processes may start at once."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            ((mode,),) = connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    if mode not in ("wal", "memory"):
        raise OSError("its file system does not support SQLite's WAL mode")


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
