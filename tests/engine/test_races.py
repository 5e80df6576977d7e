"""Rare orders of events, played one step at a time: stalls, late results, and commits that fail or are lost."""

from random import Random

import pytest

from callward import NEVER, Caller, JournalError, Outcome, Reason
from callward.engine import procedure
from callward.engine.call import Call
from callward.engine.effects import Invoke, ReadSecret, Wait
from callward.engine.operations import transitions
from callward.engine.operations.reconcile import reconcile
from callward.engine.operations.recording import owe_answer
from callward.engine.operations.transactions import Transaction
from callward.engine.people import decisions
from callward.engine.request import Request
from callward.engine.send.backend import Fault, Pause, Reply, Send
from callward.engine.state import Engine
from callward.journal.sqlite.store import SqliteStore
from callward.runtime.registry import Registry

ORDER = {"order": "A", "note": "as agreed"}
REWORDED = {"order": "A", "note": "as we agreed"}
OK = Reply({"ok": True}, {"ok": True})
TIMEOUT = Fault("lost", Reason.TIMEOUT)
REJECTED = Fault("http", None, 409)
TOOL_ERROR = Fault("report", text="It failed.")
PERSON = decisions.Signature("person")


class Shop:
    """One worker, whose `pay` tool has the given contract, and a clock that only the test moves."""

    def __init__(self, **contract):
        self.now, self.late, self.store = 1000.0, [], SqliteStore(None, self.time)
        self.engine = Engine("shop", Random(1), self.late.append, self)
        registry = Registry(self.engine)
        for name, keys in {"undo": {}, "pay": contract}.items():
            registry.add(name, {"effect": "write", "python": lambda **args: None, "input_schema": True, **keys})

    def time(self):
        return self.now

    monotonic = time

    def start(self, args=ORDER, call_id=None, tool="pay", conversation="c1"):
        """Stops before the call's first transaction."""
        return Run(
            self,
            procedure.run(self.engine, Call(Request(tool, args, Caller("ann", conversation=conversation), call_id))),
        )

    def call(self, *arguments, **named):
        return self.start(*arguments, **named).go()

    def resolve(self, operation_id, applied):
        Run(self, decisions.resolve(operation_id, PERSON, applied=applied)).go()


class Run:
    """Steps that stand still at `now`: an effect, or their result."""

    def __init__(self, shop, steps):
        self._shop, self._steps = shop, steps
        self.resume(None)
        if isinstance(self.now, ReadSecret):
            self.resume(b"secret")

    def resume(self, answer):
        try:
            self.now = self._steps.throw(answer) if isinstance(answer, BaseException) else self._steps.send(answer)
        except StopIteration as finished:
            self.now = finished.value
        return self

    def commit(self):
        [answer] = self._shop.store.run([self.now])
        return answer.error or answer.value

    def go(self):
        while isinstance(self.now, Transaction):
            self.resume(self.commit())
        return self

    def gets(self, answer):
        assert isinstance(self.now, Send | Invoke)
        return self.resume(answer).go()

    def wakes(self):
        assert isinstance(self.now, Wait)
        return self.resume(None).go()

    def commits_unconfirmed(self):
        self.commit()
        return self.resume(JournalError()).go()

    @property
    def says(self):
        assert isinstance(self.now, Outcome), f"The call has not ended: it is at a {type(self.now).__name__}."
        return " ".join(filter(None, (self.now.status, self.now.detail)))


def status():
    """The test answers in its place."""


def test_a_worker_that_stalls_after_its_claim_does_not_send_what_a_person_has_closed():
    shop = Shop()
    stalled = shop.start()
    claim = stalled.commit()
    shop.now += 60
    shop.resolve(claim.record.id, applied=False)
    assert stalled.resume(claim).go().says == "failed"


def test_a_worker_that_stalls_after_its_claim_still_sends_if_nobody_took_over():
    shop = Shop(attempts=1)
    stalled = shop.start()
    claim = stalled.commit()
    shop.now += 20
    assert stalled.resume(claim).go().gets(OK).says == "done"


def test_a_resend_that_stalls_until_the_window_closes_is_not_sent():
    shop = Shop(idempotency_window=100)
    run = shop.call().gets(TIMEOUT)
    shop.now += 69
    leave = run.resume(None).commit()
    shop.now += 2
    assert run.resume(leave).wakes().says == "unknown"


def test_a_late_rejection_settles_the_only_send():
    shop = Shop()
    run = shop.call()
    attempt = run.now
    run.gets(TIMEOUT)
    attempt.late(REJECTED)
    Run(shop, shop.late.pop()).go()
    assert shop.call().gets(OK).now.operation_id != run.now.operation_id


@pytest.mark.parametrize("rejected", ["first", "second"])
def test_a_late_rejection_of_one_send_leaves_the_other_in_doubt(rejected):
    shop = Shop(idempotency_window=100, attempts=2)
    run = shop.call()
    first = run.now
    run.gets(TIMEOUT)
    if rejected == "second":
        run.wakes()
    (first if rejected == "first" else run.now).late(REJECTED)
    recording = Run(shop, shop.late.pop())
    (run.wakes() if rejected == "first" else run).gets(TIMEOUT)
    recording.go()
    assert shop.call().now.operation.id == run.now.operation_id


def test_rewording_waits_while_the_doubt_is_being_looked_into():
    shop = Shop(status=status)
    shop.call().gets(TIMEOUT).gets(Reply(None, None))
    assert isinstance(Run(shop, reconcile(shop.engine, None)).go().now, Invoke)
    assert shop.call(REWORDED).says == "awaiting_approval reworded"


@pytest.mark.parametrize(("later", "conversation"), [(3600, "c1"), (1, "c2"), (3600, "c2")])
def test_a_doubt_with_no_subject_holds_for_ten_minutes_wherever_it_is_told(later, conversation):
    shop = Shop()
    shop.call({"note": "as agreed"}).gets(TIMEOUT)
    shop.now += later
    assert shop.call({"note": "as agreed"}, conversation=conversation).says == "unknown"
    shop.now += 599
    assert shop.call({"note": "as we agreed"}, conversation=conversation).says == "awaiting_approval reworded"
    assert isinstance(shop.call({"note": "for someone else"}, conversation="c3").now, Send)
    shop.now += 2
    assert isinstance(shop.call({}, conversation=conversation).now, Send)


def test_rewording_waits_for_a_doubt_that_could_not_be_recorded():
    shop = Shop()
    run = shop.call()
    [held_up] = transitions.renewals(shop.engine.leases)
    assert run.resume(TIMEOUT).resume(JournalError()).go().says == "unknown"
    reworded = shop.call(REWORDED)
    shop.now += 1
    shop.store.run([held_up])
    reworded.wakes()
    shop.now += 5
    assert reworded.wakes().says == "awaiting_approval reworded"


def test_a_lost_commit_is_no_sign_that_a_worker_lives():
    shop = Shop()
    shop.call()
    [row] = shop.store.query("SELECT body FROM callward_operations")
    shop.now -= 1
    shop.store.run(transitions.renewals(shop.engine.leases))
    shop.engine.start_afresh()
    reworded = shop.call(REWORDED)
    shop.store.write([("UPDATE callward_operations SET body = ?", [row])])
    assert isinstance(reworded.wakes().now, Wait)
    shop.now += 7
    assert reworded.wakes().says == "awaiting_approval reworded"


def test_rewording_waits_once_a_twin_has_been_told_that_it_is_still_running():
    shop = Shop()
    first, twin = shop.call(), shop.call()
    assert isinstance(first.now, Send)
    shop.now += 300
    shop.store.run(transitions.renewals(shop.engine.leases))
    assert twin.wakes().now.detail == "still_running"
    assert shop.call(REWORDED).says == "awaiting_approval reworded"


def test_rewording_waits_for_an_undelivered_answer_whose_commit_was_lost():
    shop = Shop()
    outcome = shop.call().resume(OK).resume(None).now
    Run(shop, owe_answer(shop.engine, outcome.operation_id)).go()
    assert shop.call(REWORDED).says == "awaiting_approval reworded"


def test_a_failure_that_could_not_be_recorded_names_no_operation():
    """That operation stays open, and the next identical call may yet apply it."""
    run = Shop().call().resume(REJECTED).resume(JournalError()).go()
    assert (run.says, run.now.operation_id) == ("failed", None)


@pytest.mark.parametrize("fault", [REJECTED, TIMEOUT])
def test_the_end_of_a_write_without_a_result_survives_a_power_cut(fault):
    assert Shop().call().resume(fault).now.durable


def test_never_is_no_verdict_once_another_call_has_sent_it_again():
    shop = Shop(status=status, idempotency_window=1000)
    stalled = shop.call().gets(TIMEOUT)
    shop.now += 10
    shop.call().gets(TIMEOUT)
    assert stalled.gets(Reply(NEVER, NEVER)).says == "unknown"


def test_a_write_in_doubt_is_not_called_failed_when_the_journal_cannot_be_written():
    shop = Shop()
    first = shop.call().gets(TIMEOUT)
    again = shop.start().commits_unconfirmed()
    assert (again.says, again.now.operation_id) == ("unknown", first.now.operation_id)


def test_an_answer_that_may_be_marked_as_given_is_given():
    shop = Shop(repeat="run")
    shop.resolve(shop.call().gets(TIMEOUT).now.operation_id, applied=True)
    assert shop.start().commits_unconfirmed().says == "done confirmed_by_person"


def test_an_answer_that_came_late_is_given_though_the_last_commit_is_unconfirmed():
    shop = Shop(repeat="run")
    run = shop.call()
    run.now.late(OK)
    Run(shop, shop.late.pop()).go()
    assert run.resume(TIMEOUT).commits_unconfirmed().says == "done"


def test_a_waiter_never_becomes_a_repeat_of_the_write_that_it_waits_for():
    shop = Shop(repeat="run")
    owner, waiter = shop.call(), shop.call()
    shop.now += 10
    waiter.resume(None).resume(waiter.commit())
    owner.gets(OK)
    assert waiter.go().says in ("unknown", "done")


def test_a_twin_that_waited_does_not_resume_a_pause():
    shop = Shop()
    owner, twin = shop.call(call_id="a"), shop.call(call_id="b")
    with pytest.raises(InterruptedError):
        owner.gets(Pause(InterruptedError()))
    assert twin.wakes().says == "awaiting_approval after_pause"
    assert shop.call(call_id="a").gets(OK).says == "done"


def test_a_twin_that_shared_an_unclassified_error_needs_a_yes_to_repeat():
    shop = Shop()
    owner, twin = shop.call(), shop.call(conversation="c2")
    owner.gets(TOOL_ERROR)
    assert twin.wakes().says == "failed tool_says_failed"
    assert shop.call(conversation="c2").says == "awaiting_approval after_error"


def test_a_key_holds_after_an_unclassified_error_even_where_repeats_run():
    shop = Shop(key=["order"], repeat="run")
    shop.call().gets(TOOL_ERROR)
    assert shop.call(REWORDED).says == "awaiting_approval after_error"


def test_a_key_window_counts_from_when_the_write_was_known_done():
    shop = Shop(key=["order"], key_window=60, timeout=None)
    run = shop.call()
    shop.now += 100
    run.gets(OK)
    assert shop.call(REWORDED).now.reason == "duplicate"
    shop.now += 61
    assert isinstance(shop.call(REWORDED).now, Send)


@pytest.mark.parametrize(("later", "says"), [(100, "done confirmed_by_person"), (90_000, "awaiting_approval repeat")])
def test_the_end_of_a_key_window_does_not_answer_an_unanswered_write(later, says):
    shop = Shop(key=["order"], key_window=60)
    shop.resolve(shop.call().gets(TIMEOUT).now.operation_id, applied=True)
    shop.now += later
    assert shop.call().says == says


def test_an_undo_frees_no_write_that_may_have_landed_after_it():
    shop = Shop(key=["order"], undone_by="undo")
    paying, undoing = shop.call(), shop.call(tool="undo")
    shop.now += 1
    paying.gets(OK)
    undoing.gets(OK)
    assert shop.call(REWORDED).now.reason == "duplicate"


def test_a_crash_cannot_part_an_undo_from_the_key_that_it_frees():
    shop = Shop(key=["order"], undone_by="undo")
    shop.call().gets(OK)
    shop.call(tool="undo").resume(OK).commit()
    assert isinstance(shop.call().now, Send)
