"""The journal under a real guard: threads, the event loop, cancellation, leases and retention."""

import asyncio
import dis
import itertools
import sqlite3
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from callward.journal.encoding import LARGEST_RESULT
from callward.runtime import upkeep
from callward.runtime.driver import Driver
from tests.support.payments import break_down, was_not_sent
from tests.support.waiting import eventually


@pytest.fixture
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(upkeep, "TICK", 0.02)
    monkeypatch.setattr(upkeep, "_TIDY_EVERY", 0.05)


@contextmanager
def locked(journal):
    """As another program would lock it."""
    if "://" in journal:
        import psycopg

        rival, lock = psycopg.connect(journal), "LOCK callward_operations IN EXCLUSIVE MODE"
    else:
        rival, lock = sqlite3.connect(journal, timeout=60, check_same_thread=False), "BEGIN IMMEDIATE"
    with closing(rival):
        rival.execute(lock)
        yield rival


def test_the_event_loop_turns_while_the_database_is_locked_and_writers_then_share_commits(journal, payments):
    shop, batches = payments(journal), []
    shop.pay("first")
    run = shop.guard._runtime.journal.store.run
    shop.guard._runtime.journal.store.run = lambda batch: batches.append(len(batch)) or run(batch)

    async def crowd():
        with locked(journal):
            calls = asyncio.gather(*(shop.apay(str(number)) for number in range(64)))
            while sum(batches) + shop.guard._runtime.journal._waiting.qsize() < 64:
                await asyncio.sleep(0.01)
            assert shop.paid() == ["first"]
        return await calls

    assert {outcome.status for outcome in asyncio.run(crowd())} == {"done"}
    assert len(shop.paid()) == 65
    assert max(batches) > 20


def test_threads_and_tasks_making_the_same_writes_share_each_outcome(journal, payments):
    shops = [payments(journal), payments(journal)]

    def pay_all(worker):
        shop = shops[worker % 2]
        return [shop.pay(to) if worker % 4 < 2 else asyncio.run(shop.apay(to)) for to in "abcdefghijklmnop"]

    with ThreadPoolExecutor(12) as pool:
        said = {(one.status, one.operation_id) for own in pool.map(pay_all, range(12)) for one in own}
    assert said == {("done", operation) for operation in shops[0].effects()}
    assert len(said) == 16


@pytest.mark.parametrize("transaction", ["claim", "result"])
def test_a_call_cancelled_in_mid_transaction_leaves_the_truth_behind(journal, payments, transaction):
    shop, begun, go_on = payments(journal), threading.Event(), threading.Event()
    store = shop.guard._runtime.journal.store
    run = store.run

    def held_up(batch):
        if batch[0].reads and bool(shop.paid()) == (transaction == "result"):
            begun.set()
            go_on.wait()
        return run(batch)

    async def cancel():
        task = asyncio.create_task(shop.apay("ada"))
        await asyncio.to_thread(begun.wait)
        for _ in range(3):
            task.cancel()
            await asyncio.sleep(0)
        go_on.set()
        await task

    store.run = held_up
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert list(shop.states().values()) == ["failed" if transaction == "claim" else "done"]
    again = shop.pay("ada")
    assert (again.status, again.replayed) == ("done", transaction == "result")
    assert shop.paid() == ["ada"]


def test_a_lease_is_renewed_also_after_a_claim_that_waited_and_a_chore_that_broke(journal, payments, quick_upkeep):
    shop = payments(journal)
    shop.pay("first")
    store = shop.guard._runtime.journal.store
    store.write = lambda statements: 1 / 0

    def lease():
        return store.query("SELECT until FROM callward_operations WHERE state = 'running'")

    def outlast_two_renewals(to):
        for _ in range(2):
            eventually(lambda before=lease(): lease() > before)  # noqa: B008

    shop.during = outlast_two_renewals
    with locked(journal) as rival:
        threading.Timer(0.3, rival.rollback).start()
        assert shop.pay("ada").status == "done"


def test_an_interrupt_between_two_steps_ends_the_lease_even_while_its_traceback_is_kept(payments, tmp_path):
    shop = payments(tmp_path / "journal.db")
    leases = shop.guard._engine.leases

    def interrupt(frame, event, argument):
        # No signal is handled at a bare `try:`.
        can_land = event == "line" and dis.opname[frame.f_code.co_code[frame.f_lasti]] != "NOP"
        if can_land and frame.f_code is Driver.run.__code__ and leases and next(lines) == moment:
            raise KeyboardInterrupt
        return interrupt

    for moment in range(12):
        lines, tracer = itertools.count(), sys.gettrace()
        with pytest.raises(KeyboardInterrupt) as kept:
            sys.settrace(interrupt)
            try:
                shop.pay(str(moment))
            finally:
                sys.settrace(tracer)
        assert kept.tb and not leases, moment


def test_retention_runs_by_itself_and_keeps_open_operations_and_keys(journal, payments, quick_upkeep):
    shop, keyed = payments(journal, retention=0.05), payments(journal, retention=0.05, key=["to"])
    for number in range(250):
        shop.pay(str(number))
    holder = keyed.pay("keyed").operation_id
    shop.during = break_down
    in_doubt = shop.pay("ada").operation_id
    eventually(lambda: shop.pay("ada") and shop.states() == {holder: "done", in_doubt: "unknown"})
    assert shop.guard._runtime.journal.store.query("SELECT DISTINCT operation FROM callward_receipts") == [(holder,)]
    assert keyed.pay("keyed").replayed


def test_an_idle_guard_keeps_no_thread(journal, payments, quick_upkeep, monkeypatch):
    monkeypatch.setattr("callward.journal.journal._IDLE_BEFORE_EXIT", 0.02)
    shop, before = payments(journal), set(threading.enumerate())
    for to in ("ada", "bob"):
        assert asyncio.run(shop.apay(to)).status == "done"
        eventually(
            lambda: (
                not {one.name for one in set(threading.enumerate()) - before} & {"callward-upkeep", "callward-journal"}
            )
        )


def test_with_no_thread_to_be_had_a_call_still_has_an_outcome(journal, payments, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    shop = payments(journal)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert shop.pay("ada").status == "done"
    assert was_not_sent(asyncio.run(shop.apay("bob")))


@pytest.mark.parametrize("reply", ["x" * LARGEST_RESULT, "ı" * (LARGEST_RESULT // 6 + 1)], ids=["plain", "escaped"])
def test_a_result_too_large_to_keep_reaches_its_caller_and_is_still_never_resent(journal, payments, reply):
    shop = payments(journal)
    shop.during = lambda to: reply
    assert shop.pay("ada").value == reply
    again = shop.pay("ada")
    assert (again.status, again.replayed, again.value, again.detail) == ("done", True, None, "no_result")
    assert shop.paid() == ["ada"]


def test_operation_ids_are_version_4_uuids(payments, tmp_path):
    shop = payments(tmp_path / "journal.db")
    ids = {shop.pay(str(number)).operation_id for number in range(50)}
    assert len(ids) == 50
    assert {str(uuid.UUID(id, version=4)) for id in ids} == ids
