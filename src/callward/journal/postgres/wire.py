"""Connections to PostgreSQL. Statements go several to a round trip, and every wait on the server is bounded."""

import os
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from re import sub
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import DiagnosticField, ExecStatus

from callward.contract.errors import ContractError, JournalError
from callward.journal.tables import Statement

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
# Closing one of these would end the session of the parent that we were forked from.
_inherited: list["Wire"] = []


class Wire:
    """Nothing is prepared or set for the session, so that a transaction-mode pooler can stand in between."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._connection = psycopg.connect(autocommit=True, **settings)
        self._pq = self._connection.pgconn
        self._pq.enter_pipeline_mode()
        self._values = Transformer(self._connection)

    def exchange(self, statements: Sequence[Statement]) -> list[Any]:
        """Sends them all at once, and gives the rows of the last that has any."""
        pq, deadline = self._pq, time.monotonic() + ANSWER_TIMEOUT
        for sql, values in statements:
            pq.send_query_params(_numbered(sql), [None if one is None else str(one).encode() for one in values])
        pq.pipeline_sync()
        while pq.flush():
            self._await(deadline, writing=True)
        rows: list[Any] = []
        while True:
            while pq.is_busy():
                self._await(deadline)
            if (result := pq.get_result()) is None:
                continue
            if result.status == ExecStatus.PIPELINE_SYNC:
                return rows
            if result.status == ExecStatus.FATAL_ERROR:
                # The message's other fields can quote a row.
                message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
                raise psycopg.DatabaseError(message.decode(errors="replace"))
            if result.status == ExecStatus.TUPLES_OK:
                self._values.set_pgresult(result)
                rows = self._values.load_rows(0, result.ntuples, tuple)

    def is_stale(self) -> bool:
        """An idle connection has nothing to say, unless the server has gone."""
        return _is_ready(self._pq.socket, 0, writing=False)

    def close(self) -> None:
        self._connection.close()

    def _await(self, deadline: float, *, writing: bool = False) -> None:
        if not _is_ready(self._pq.socket, max(deadline - time.monotonic(), 0), writing=writing):
            raise psycopg.OperationalError(f"the server did not answer within {ANSWER_TIMEOUT:g} s")
        self._pq.consume_input()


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
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.address = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self._idle: list[Wire] = []
        self._process = os.getpid()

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
            cause = " ".join(str(error).split())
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
        if self._process != os.getpid():
            _inherited.extend(self._idle)
            self._idle, self._process = [], os.getpid()
        with suppress(IndexError):
            while (wire := self._idle.pop()).is_stale():
                wire.close()
            return wire
        return None


@lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _is_ready(socket: int, timeout: float, *, writing: bool) -> bool:
    if not hasattr(select, "poll"):  # Windows; elsewhere `select` cannot take a descriptor above 1023
        return any(select.select([socket], [socket] if writing else [], [socket], timeout))
    poll = select.poll()
    poll.register(socket, select.POLLIN | (select.POLLOUT if writing else 0))
    return bool(poll.poll(timeout * 1000))
