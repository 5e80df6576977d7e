"""One guard's moving parts, put together."""

import os
from random import Random
from weakref import WeakSet

from callward.engine.call import Call
from callward.engine.state import Engine
from callward.journal.calls import CallLog
from callward.journal.journal import Journal
from callward.journal.store import Store
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Status
from callward.runtime.clock import SystemClock
from callward.runtime.diagnostics import call_entry
from callward.runtime.driver import Driver
from callward.runtime.registry import Registry
from callward.runtime.upkeep import Upkeep

_runtimes: "WeakSet[Runtime]" = WeakSet()


class Runtime:
    def __init__(self, name: str, store: Store, retention: float, clock: SystemClock, random: Random) -> None:
        self.journal = Journal(store)
        self.driver = Driver(self.journal, clock)
        self.engine = Engine(name, random, self.driver.spawn, clock, retention)
        self.registry = Registry(self.engine)
        self._calls = CallLog(store, retention)
        self._upkeep = Upkeep(self.engine, self.journal, self._calls)
        self.driver.on_transaction = self._upkeep.wake
        _runtimes.add(self)

    def finished(self, call: Call, outcome: Outcome) -> Outcome:
        if outcome.status is not Status.DONE or outcome.write:
            self._calls.waiting.append(call_entry(self.engine, call, outcome))
            self._upkeep.wake()
        return outcome

    def close(self) -> None:
        self._upkeep.finish()
        self.registry.close()
        self.journal.store.close()

    def start_afresh(self) -> None:
        self.engine.start_afresh()
        self.journal.start_afresh()
        self._upkeep.start_afresh()


def _after_fork() -> None:
    for runtime in _runtimes:
        runtime.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
