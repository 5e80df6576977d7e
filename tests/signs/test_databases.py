import socket
import sqlite3
import threading
from contextlib import closing, suppress

import psycopg
import pytest
import sqlalchemy

from callward import Caller, ToolError

USER = Caller("u-1", conversation="c-1")


@pytest.fixture
def cutting_port(postgres):
    """A relay to the server, which hangs up when the answer to a COMMIT comes."""

    def relay(client):
        committing = threading.Event()

        def forward():
            with suppress(OSError):
                while data := client.recv(65_536):
                    if b"COMMIT" in data:
                        committing.set()
                    server.sendall(data)

        with client, socket.create_connection(("127.0.0.1", postgres.port)) as server, suppress(OSError):
            threading.Thread(target=forward, daemon=True).start()
            while (data := server.recv(65_536)) and not committing.is_set():
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.fixture
def url(postgres):
    url = postgres.new_schema()
    with_psycopg(url, "CREATE TABLE payments (invoice text CHECK (invoice <> ''))")
    return url


def with_psycopg(url, *statements):
    with psycopg.connect(url) as connection:
        cursor = [connection.execute(statement) for statement in statements][-1]
        return cursor.fetchall() if cursor.description else None


def with_sqlalchemy(url, *statements):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sqlalchemy.text(statement))


def add_pay(guard, work, reason, **contract):
    @guard.tool(effect="write", **contract)
    def pay() -> None:
        try:
            work()
        except Exception as error:
            raise ToolError("The payment was not saved.", reason) from error


@pytest.mark.parametrize("client", [with_psycopg, with_sqlalchemy])
@pytest.mark.parametrize("reason", ["unavailable", "tool_error"])
def test_a_connection_lost_after_commit_is_doubt(guard, postgres, url, cutting_port, client, reason):
    relayed = url.replace(f":{postgres.port}/", f":{cutting_port}/")
    add_pay(guard, lambda: client(relayed, "INSERT INTO payments VALUES ('F-9')"), reason)
    outcomes = [guard.call("pay", {}, USER) for _ in range(2)]
    assert [(one.status, one.reason) for one in outcomes] == [("unknown", "connection")] * 2
    assert with_psycopg(url, "SELECT * FROM payments") == [("F-9",)]


@pytest.mark.parametrize("client", [with_psycopg, with_sqlalchemy])
@pytest.mark.parametrize(
    "statements",
    [["INSERT INTO payments VALUES ('')"], ["SET statement_timeout = 20", "SELECT pg_sleep(30)"]],
    ids=["constraint", "cancelled"],
)
def test_the_databases_own_refusal_is_no_doubt(guard, url, client, statements):
    add_pay(guard, lambda: client(url, "INSERT INTO payments VALUES ('F-9')", *statements), "unavailable", attempts=1)
    assert (guard.call("pay", {}, USER).status, with_psycopg(url, "SELECT * FROM payments")) == ("failed", [])


def test_a_locked_sqlite_file_is_tried_again(guard, tmp_path):
    def insert():
        with closing(sqlite3.connect(tmp_path / "shop.db", timeout=0)) as connection:
            connection.execute("CREATE TABLE payments (invoice)")

    add_pay(guard, insert, "unavailable", attempts=2)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        outcome = guard.call("pay", {}, USER)
    assert (outcome.status, outcome.attempts) == ("failed", 2)
