"""What must hold though the wall clock steps back, the contract changes, or a worker dies between two steps."""

import json
from random import Random

import pytest

from callward import Caller, Detail, Reason, Status
from callward.engine import procedure
from callward.engine.call import Call
from callward.engine.effects import Invoke, ReadSecret, Wait
from callward.engine.operations.transactions import Transaction
from callward.engine.people import decisions
from callward.engine.request import Request
from callward.engine.send.backend import Fault, Pause, Reply, Send
from callward.engine.state import Engine
from callward.journal.sqlite.store import SqliteStore
from callward.runtime.registry import Registry

ORDER = {"order": "A-11", "amount": 40}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}}
OK, LOST = Reply({"ok": True}, {"ok": True}), Fault("lost", Reason.TIMEOUT)


class Interrupt(BaseException):
    pass


class Site:
    """Workers on one journal, whose calls can be stopped at any step."""

    def __init__(self):
        self.now, self.behind, self.random = 1_800_000_000.0, 0, Random(1)
        self.store, self.sent = SqliteStore(None, self.time), []

    def time(self):
        return self.now - self.behind

    def monotonic(self):
        return self.now

    def worker(self, **contract):
        engine = Engine("shop", self.random, lambda steps: None, self)
        registry, common = Registry(engine), {"python": lambda **args: None, "input_schema": SCHEMA, "attempts": 1}
        registry.add("undo", {**common, "effect": "write"})
        registry.add("pay", {**common, "effect": "write", **contract})
        return engine

    def begin(self, engine, args=ORDER, tool="pay", conversation="c-1"):
        caller = Caller("ann", conversation=conversation)
        return procedure.run(engine, Call(Request(tool, json.dumps(args), caller)))

    def call(self, engine, args=ORDER, reply=OK, **options):
        return self.drive(self.begin(engine, args, **options), reply=reply)

    def drive(self, steps, answer=None, reply=OK, until=lambda effect, answer: False):
        """To the outcome, or to the first answer that `until` picks, which the steps have then yet to get."""
        try:
            while not until(effect := steps.send(answer), answer := self._perform(effect, reply)):
                pass
        except StopIteration as end:
            return end.value
        return answer

    def _perform(self, effect, reply):
        match effect:
            case Transaction():
                return self.store.run([effect])[0].result()
            case ReadSecret():
                return self.store.secret()
            case Wait(seconds):
                self.now += seconds
            case Invoke():
                return Reply(value := effect.function(), value)
            case Send():
                self.sent.append(effect.tool)
                return reply
        return None


@pytest.fixture
def site():
    site = Site()
    yield site
    site.store.close()


def is_send(effect, answer):
    return isinstance(effect, Send)


def is_commit(effect, answer):
    return isinstance(effect, Transaction)


def test_a_stalled_worker_does_not_send_though_the_clock_has_stepped_back(site):
    stalled = site.begin(site.worker())
    turn = site.drive(stalled, until=is_commit)
    site.now += 30
    site.drive(decisions.resolve(turn.record.id, decisions.Signature("bob"), applied=False))
    site.behind = 60
    assert site.drive(stalled, turn).status is Status.FAILED
    assert site.sent == []


def test_an_undo_does_not_free_a_later_write_though_the_clock_has_stepped_back(site):
    worker = site.worker(key=["order"], undone_by="undo")
    paying, undoing = site.begin(worker), site.begin(worker, tool="undo")
    site.drive(paying, until=is_send)
    site.drive(undoing, until=is_send)
    site.behind = 60
    assert site.drive(paying, OK).status is site.drive(undoing, OK).status is Status.DONE
    assert site.call(worker, {**ORDER, "amount": 20}).reason is Reason.DUPLICATE


def test_a_limit_is_kept_though_the_clock_has_stepped_back(site):
    worker = site.worker(limits=[{"max": 2, "per": "caller", "window": 100}])

    def pay(number, after):
        site.now += after
        return site.call(worker, {"order": f"A-{number}"}).status

    assert pay(1, after=0) is Status.DONE
    site.behind = 50
    assert [pay(2, after=1), pay(3, after=110), pay(4, after=50)] == [Status.DONE] * 3
    assert pay(5, after=1) is Status.REFUSED


def test_declaring_a_key_does_not_let_a_done_write_run_again_unasked(site):
    site.call(site.worker(repeat="ask"))
    again = site.call(site.worker(repeat="ask", key=["order"]))
    assert (again.status, again.detail, site.sent) == (Status.AWAITING_APPROVAL, Detail.REPEAT, ["pay"])


def test_a_paused_write_that_went_on_without_an_idempotency_key_is_not_resent(site):
    with_key, without = site.worker(idempotency_window=600), site.worker()
    with pytest.raises(Interrupt):
        site.call(with_key, reply=Pause(Interrupt()))
    assert site.call(without, reply=LOST).status is site.call(with_key).status is Status.UNKNOWN
    assert site.sent == ["pay", "pay"]


def test_a_resend_under_a_shorter_window_shortens_the_window_for_good(site):
    long, short = site.worker(idempotency_window=600), site.worker(idempotency_window=60)
    site.call(long, reply=LOST)
    site.call(short, reply=LOST)
    site.now += 100
    assert site.call(long).status is Status.UNKNOWN
    assert site.sent == ["pay", "pay"]


@pytest.mark.parametrize("known_by", ["the journal", "a status check"])
def test_nothing_comes_between_the_commit_that_gives_an_answer_and_the_outcome(site, known_by):
    """A worker that died there would lose an answer that counts as given."""
    contract = {"status": lambda: True}
    first = site.begin(site.worker(**contract))
    turn = site.drive(first, until=is_commit)
    first.close()
    site.now += 30
    if known_by == "the journal":
        site.drive(decisions.resolve(turn.record.id, decisions.Signature("bob"), applied=True))

    def is_answered(effect, answer):
        return json.loads(site.store.query("SELECT body FROM callward_operations")[0][0]).get("answered")

    steps = site.begin(site.worker(**contract), conversation="c-2")
    answer = site.drive(steps, until=is_answered)
    with pytest.raises(StopIteration) as end:
        steps.send(answer)
    assert end.value.value.status is Status.DONE
