import itertools
import os
import sqlite3
import stat
import sys
from contextlib import closing

import pytest

from callward import ContractError, Guard
from callward.engine.operations.transactions import Transaction
from callward.integration import Bridge
from callward.journal.sqlite import connection as sqlite_connection
from callward.journal.sqlite import store as sqlite
from callward.runtime import upkeep
from tests.support.payments import CALLER, break_down, was_not_sent
from tests.support.waiting import eventually


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "journal.db"


def modes(path):
    return {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}


def stored(path):
    """Through another process, since closing a file drops this one's locks on it."""
    with os.popen(f"cat '{path}'* | tr -cd '[:print:]'") as text:
        return text.read()


@pytest.mark.parametrize("beforehand", ["nothing", "an empty file", "a copy"])
def test_only_its_owner_can_read_the_journal(payments, path, beforehand):
    if beforehand != "nothing":
        shop = payments(path)
        shop.pay("first")
        shop.guard.close()
        path.chmod(0o666)
    if beforehand == "an empty file":
        path.write_bytes(b"")
    payments(path).pay("ada")
    assert modes(path) == dict.fromkeys(["journal.db", "journal.db-wal", "journal.db-shm"], 0o600)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_intent_is_synced_and_a_result_is_not(payments, path):
    shop, statements = payments(path), []
    shop.pay("first")
    shop.guard._runtime.journal.store._connection.raw.set_trace_callback(statements.append)
    shop.during = lambda to: statements.append("SEND")
    shop.pay("ada")
    level, levels = "NORMAL", []
    for statement in statements:
        level = statement.rpartition(" ")[2] if "synchronous" in statement else level
        if "INTO callward_operations" in statement or statement == "SEND":
            levels.append("SEND" if statement == "SEND" else level)
    assert levels == ["FULL", "SEND", "NORMAL"]


def test_dropped_arguments_leave_the_files_while_the_guard_runs(payments, path, monkeypatch):
    monkeypatch.setattr(upkeep, "TICK", 0.02)
    shop = payments(path, subject=["to"], status=lambda to: True if to in found else None)
    shop.during, found = break_down, set()
    payees = [f"SETTLED{number}" + "x" * (number * 37 % 900) * (1 + number % 7) for number in range(120)]
    for payee in [*payees, "STILL-OPEN"]:
        shop.pay(payee)
    assert "SETTLED" in stored(path)
    for half in (payees[::2], payees[1::2]):
        found.update(half)
        shop.guard.reconcile()
    eventually(lambda: "SETTLED" not in stored(path), 30)
    assert "STILL-OPEN" in stored(path)


def test_closing_wipes_the_log_even_while_another_guard_has_the_file_open(payments, path):
    payments(path).guard._runtime.journal.store.secret()
    shop = payments(path)
    shop.pay("SETTLED")
    shop.guard.close()
    assert "SETTLED" not in stored(path)


def test_a_locked_file_stops_writes_until_it_is_free(payments, path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT", 0.1)
    shop = payments(path)
    shop.pay("ada")
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert was_not_sent(shop.pay("bob"))
    assert shop.pay("bob").status == "done"
    assert shop.paid() == ["ada", "bob"]


def test_a_result_that_cannot_be_recorded_still_reaches_the_caller(payments, path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT", 0.1)
    shop = payments(path)
    shop.pay("ada")
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        shop.during = lambda to: rival.execute("BEGIN IMMEDIATE") and "receipt"
        outcome = shop.pay("bob")
    assert (outcome.status, outcome.value) == ("done", "receipt")
    assert shop.states()[outcome.operation_id] == "running"


@pytest.mark.parametrize("retried_by", ["the same guard", "another, later", "another, after a close"])
def test_a_lost_answer_is_owed_even_if_the_journal_was_locked_at_the_time(payments, path, monkeypatch, retried_by):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT", 0.1)
    monkeypatch.setattr(upkeep, "TICK", 0.02 if retried_by == "another, later" else 3600)
    shop = payments(path, repeat="run")
    outcome = shop.pay("ada")
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        Bridge(shop.guard).undelivered(outcome)
        assert was_not_sent(shop.guard.call("pay", {"to": "ada"}, CALLER))
    if retried_by == "another, after a close":
        shop.guard.close()
    elif retried_by == "another, later":
        eventually(lambda: not shop.guard._engine.unrecorded, 30)
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT", 10)
    guard = shop.guard if retried_by == "the same guard" else payments(path, repeat="run").guard
    assert guard.call("pay", {"to": "ada"}, CALLER).replayed
    assert shop.paid() == ["ada"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:6144].ljust(len(data), b"\xff"),
    ],
    ids=["overwritten", "cut off", "garbled"],
)
def test_a_damaged_file_stops_writes_is_left_alone_and_works_once_restored(payments, path, damage):
    shop = payments(path)
    shop.pay("ada")
    shop.guard.close()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert was_not_sent(shop.pay("ada"))
    shop.guard.close()
    assert path.read_bytes() == damage(whole)
    path.write_bytes(whole)
    assert shop.pay("ada").replayed
    assert shop.paid() == ["ada"]


def test_a_deleted_journal_is_made_again_with_the_hashing_key_in_use(payments, path):
    shop = payments(path)
    shop.pay("ada")
    shop.guard.close()
    path.unlink()
    shop.pay("bob")
    assert payments(path).pay("bob").replayed


def test_a_folder_is_no_journal(payments, tmp_path):
    assert was_not_sent(payments(tmp_path).pay("ada"))


@pytest.mark.parametrize("address", [":memory:", "mysql://user:secret@host/db"])
def test_an_address_of_another_kind_is_refused(address):
    with pytest.raises(ContractError, match="path of an SQLite file") as refusal:
        Guard("shop", journal=address)
    assert "secret" not in str(refusal.value)


def test_an_interrupt_after_any_call_to_sqlite_frees_the_file_even_while_its_traceback_is_kept(
    payments, path, monkeypatch
):
    monkeypatch.setattr(sqlite_connection, "_LONGEST_LOG", 1)
    monkeypatch.setattr(upkeep, "TICK", 3600)
    shop, kept = payments(path), []

    def interrupt(frame, event, function):
        is_sqlites = isinstance(getattr(function, "__self__", None), sqlite3.Connection | sqlite3.Cursor)
        if event == "c_return" and is_sqlites and next(calls) == moment:
            raise KeyboardInterrupt

    for moment in itertools.count():
        shop.pay(f"before {moment}")
        calls = itertools.count()
        sys.setprofile(interrupt)
        try:
            shop.pay(str(moment))
            shop.guard._runtime.journal.store.scrub()
            break
        except KeyboardInterrupt as error:
            kept.append(error)
        finally:
            sys.setprofile(None)
        with closing(sqlite3.connect(path, timeout=0)) as rival:
            rival.execute("BEGIN IMMEDIATE")
    assert len(kept) > 20


def test_only_a_durable_transaction_waits_for_the_disk(payments, path):
    store = payments(path).guard._runtime.journal.store

    def level(view):
        return store._connection.raw.execute("PRAGMA synchronous").fetchone()[0]

    assert [store.run([Transaction((), level, durable)])[0].value for durable in (True, False, True)] == [2, 1, 2]
