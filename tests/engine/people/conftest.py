import pytest

from callward import Guard, Operation
from callward.engine.operations.transactions import View
from callward.runtime.clock import SystemClock
from tests.support.service import user
from tests.support.waiting import eventually

REFUND = {"order_id": "W-1", "amount": 240}


class Shop:
    """An agent's process and a worker's, on one journal. The tool takes effect, then follows its script."""

    def __init__(self, journal):
        self._journal, self.guards, self.sends, self.told, self.script = journal, [], [], [], []

    def deploy(self, *script, on_settled=None, **contract):
        self.script = list(script)
        self.agent, self.worker = self.start(**contract), self.start(on_settled or self.told.append, **contract)

    def start(self, on_settled=None, **contract):
        self.guards.append(guard := Guard("shop", journal=self._journal, on_settled=on_settled))
        terms = {"effect": "write", "attempts": 1, "approval": True, "on_approval": "run"} | contract
        guard.add("refund", python=self.refund, **terms)
        return guard

    def refund(self, order_id: str, amount: int, operation: Operation, card: str = ""):
        self.sends.append((operation.id, amount))
        step = self.script.pop(0) if self.script else {"refund_id": "R-1"}
        step = step(operation) if callable(step) else step
        if isinstance(step, Exception):
            raise step
        return step

    def call(self, caller=None, **changed):
        return self.agent.call("refund", REFUND | changed, caller or user())

    def approved(self, caller=None, **changed):
        id = self.call(caller, **changed).operation_id
        self.agent.approve(id, by="manager")
        return id

    def run(self, **options):
        return [one.reason or one.status for one in self.worker.run_approved(**options)]

    def news(self, count):
        eventually(lambda: self.worker.reconcile() is None or len(self.told) >= count)
        return [(one.how, one.applied) for one in self.told]


@pytest.fixture
def shop(journal):
    yield (shop := Shop(journal))
    for guard in shop.guards:
        guard.close()


@pytest.fixture
def later(monkeypatch):
    """Moves the journal's time on, and the workers' with it."""
    view_of, time_of, skipped = View.__init__, SystemClock.time, [0]
    monkeypatch.setattr(View, "__init__", lambda view, now, *rest: view_of(view, now + skipped[0], *rest))
    monkeypatch.setattr(SystemClock, "time", staticmethod(lambda: time_of() + skipped[0]))
    return lambda seconds: skipped.__setitem__(0, skipped[0] + seconds)
