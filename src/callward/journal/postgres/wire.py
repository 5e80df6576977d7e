"""Connections to PostgreSQL. Statements go several to a round trip, and every wait on the server is bounded."""

import os
import select
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import count
from re import sub
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from callward.contract.errors import ContractError, JournalError
from callward.journal.store import Statement

ANSWER_TIMEOUT = 10.0
# Without the probes, a firewall would silently forget an idle connection, and the next write would wait and fail.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "fallback_application_name": "callward",
}
_MOST_IDLE = 4


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """psycopg has no timeout for an answer. But it waits only here, and resumes `gen` ten times a second."""
        return super().wait(_until(time.monotonic() + ANSWER_TIMEOUT, gen), *args, **kwargs)


class Wire:
    """It stays in pipeline mode: to leave it, psycopg sends a stray message for which a pooler would keep a server."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._process, self._exits = os.getpid(), ExitStack()
        self._connection = _Connection.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **settings)
        self._pipeline = self._exits.enter_context(self._connection.pipeline())
        self._exits.callback(self._hang_up)
        # A pooler makes up the process id that it gives at login. Behind one, nothing may outlive a transaction.
        if self.query("SELECT pg_backend_pid()") != [(self._connection.info.backend_pid,)]:
            self._connection.prepare_threshold = None

    def exchange(self, statements: Sequence[Statement], *, prepare: bool = False) -> list[psycopg.Cursor[Any]]:
        """Sends them all in one round trip, and gives a cursor for each."""
        cursors = [self._connection.execute(_numbered(sql), values, prepare=prepare) for sql, values in statements]
        self._pipeline.sync()
        return cursors

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        (cursor,) = self.exchange([(sql, parameters)])
        return cursor.fetchall() if cursor.description else []

    def roll_back(self) -> None:
        """After an error. If that came early, the pipeline is still skipping statements."""
        with suppress(psycopg.errors.PipelineAborted):
            self._pipeline.sync()
        self.query("ROLLBACK")
        # psycopg now drops its prepared statements, but only after the next one, which must not be among them.
        self.query("SELECT 1")

    def is_stale(self) -> bool:
        """An idle connection has nothing to say, unless the server has gone."""
        return self._process != os.getpid() or _is_readable(self._connection.fileno())

    def close(self) -> None:
        with suppress(psycopg.Error):
            self._exits.close()

    __del__ = close

    def _hang_up(self) -> None:
        if self._process != os.getpid():  # Our goodbye would end the session of the parent that we were forked from.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._connection.fileno())
        self._connection.close()


class Wires:
    """Keeps a few connections between uses. It has no thread, so it survives a fork and reports a failure at once."""

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            given = None
        # An unescaped `@` or `/` in a password leaves a part of it where a message would show it.
        if given is None or "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
            raise ContractError(
                "The journal's URL cannot be read. Write postgresql://user:password@host:port/database, "
                "with special characters percent-encoded."
            )
        self._settings = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        if "," in str(given.get("host") or os.environ.get("PGHOST")):
            self._settings.setdefault("target_session_attrs", "primary")
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.address = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self._idle: list[Wire] = []

    @contextmanager
    def borrowed(self) -> Iterator[Wire]:
        wire: Wire | None = None
        try:
            wire = self._take_idle() or Wire(self._settings)
            yield wire
            if len(self._idle) < _MOST_IDLE:
                spare, wire = wire, None
                self._idle.append(spare)
            return
        except psycopg.Error as error:
            cause = " ".join((error.diag.message_primary or str(error)).split())  # its other fields can quote a row
        finally:
            if wire:
                wire.close()
        self.close()  # whatever broke this one has probably broken the others
        # Raised out here, since psycopg's error holds the connection, and with it the password.
        raise JournalError(f"The journal {self.address} cannot be used: {cause.rstrip('.')}.")

    def close(self) -> None:
        while wire := self._take_idle():
            wire.close()

    def _take_idle(self) -> Wire | None:
        with suppress(IndexError):
            while (wire := self._idle.pop()).is_stale():
                wire.close()
            return wire
        return None


def _until(deadline: float, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    ready = None
    try:
        while True:
            ready = yield steps.send(ready)
            if not ready and time.monotonic() > deadline:
                raise psycopg.OperationalError(f"the server did not answer within {ANSWER_TIMEOUT:g} s")
    except StopIteration as end:
        return end.value


@lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _is_readable(socket: int) -> bool:
    if not hasattr(select, "poll"):  # Windows; elsewhere `select` cannot take a descriptor above 1023
        return any(select.select([socket], [], [socket], 0))
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
