"""One guard's moving parts, put together."""

import _thread
import atexit
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from random import Random
from sys import modules
from weakref import WeakSet

from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.operations.reconcile import ContextFactory, reconcile
from callward.engine.operations.recording import done_write, owe_answer
from callward.engine.state import Engine
from callward.journal.calls import CallLog
from callward.journal.journal import Journal
from callward.journal.store import Store
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Status
from callward.runtime import logs
from callward.runtime.clock import SystemClock
from callward.runtime.diagnostics import call_entry
from callward.runtime.driver import Driver
from callward.runtime.operator import Pending
from callward.runtime.registry import Registry
from callward.runtime.upkeep import Upkeep

PendingHook = Callable[[Pending], object]

_runtimes: "WeakSet[Runtime]" = WeakSet()
_DONE = Status.DONE
_PROVIDER_VARIABLES = ("OTEL_PYTHON_TRACER_PROVIDER", "OTEL_PYTHON_METER_PROVIDER")


class Runtime:
    def __init__(self, name: str, store: Store, retention: float, clock: SystemClock, random: Random) -> None:
        self.journal = Journal(store)
        self.driver = Driver(self.journal, clock)
        self.engine = Engine(name, random, self.driver.spawn, clock, retention)
        self.registry = Registry(self.engine)
        self._calls = CallLog(store, retention)
        self._upkeep = Upkeep(self.engine, self.journal, self._calls)
        self.driver.on_transaction = self._upkeep.wake
        self.driver.on_undelivered = self.undelivered
        self.driver.on_trouble = self.engine.warn = logs.warn
        _runtimes.add(self)
        if any(name in os.environ for name in _PROVIDER_VARIABLES):
            import callward.runtime.telemetry  # noqa: F401  # OpenTelemetry loads such a provider on first use.

    def notify(self, hook: PendingHook) -> None:
        from callward.runtime.notifying import Notifier

        self.driver.notifier = Notifier(hook)

    def traced(self, call: Call, steps: Steps[Outcome]) -> Steps[Outcome]:
        from callward.runtime.telemetry import traced

        return traced(self.engine, call, steps)

    def finished(self, call: Call, outcome: Outcome) -> Outcome:
        # Nobody can have set up a handler without importing `logging`, so we need not.
        if outcome.status is _DONE and not outcome.write:
            if "logging" in modules and logs.is_enabled(logs.DEBUG):
                logs.log_outcome(self.engine.name, call, outcome)
            return outcome
        waiting = self._calls.waiting
        if len(waiting) == waiting.maxlen:
            logs.warn(f"Diagnostics are being lost: the journal {self.journal.address} is not keeping up.")
        waiting.append(call_entry(self.engine, call, outcome))
        self._upkeep.wake()
        if "logging" in modules and logs.is_enabled(logs.level_of(outcome)):
            logs.log_outcome(self.engine.name, call, outcome)
        return outcome

    def undelivered(self, outcome: Outcome) -> Steps[None]:
        return owe_answer(self.engine, done_write(outcome))

    def reconcile(self, context: ContextFactory | None) -> Steps[list[Outcome]]:
        outcomes = yield from reconcile(self.engine, context)
        for outcome in outcomes:
            logs.log_outcome(self.engine.name, None, outcome)
        if self.driver.notifier:
            from callward.runtime.notifying import find_unannounced

            yield from find_unannounced(self.engine.name)
        return outcomes

    def close(self) -> None:
        if self.driver.notifier:
            self.driver.notifier.finish()
        self._upkeep.finish()
        self.registry.close()
        self.journal.store.close()

    def close_elsewhere(self) -> None:
        """For the collector, which runs on any thread: an event loop's, or one that holds a lock that we need."""
        with suppress(RuntimeError):
            _thread.start_new_thread(self.close, ())  # `Thread.start` takes locks too

    def start_afresh(self) -> None:
        self.engine.start_afresh()
        self.journal.start_afresh()
        self._upkeep.start_afresh()
        if self.driver.notifier:
            self.driver.notifier.start_afresh()


def has_provider() -> bool:
    """OpenTelemetry's public getters search the environment on each call. Should these names go, we say yes."""
    traces, metrics = _getters_globals()
    return traces.get("_TRACER_PROVIDER", True) is not None or metrics.get("_METER_PROVIDER", True) is not None


@cache
def _getters_globals() -> tuple[dict[str, object], dict[str, object]]:
    from opentelemetry import metrics, trace

    return trace.get_tracer_provider.__globals__, metrics.get_meter_provider.__globals__


@atexit.register
def _close_all() -> None:
    for runtime in list(_runtimes):
        runtime.close()


def _after_fork() -> None:
    for runtime in _runtimes:
        runtime.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
