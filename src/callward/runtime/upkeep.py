"""What goes on in the background while a guard uses its journal: leases, diagnostics and retention."""

import time
from contextlib import suppress
from threading import Event, Lock, Thread

from callward.contract.errors import JournalError
from callward.engine import retention, settling
from callward.engine.state import Engine
from callward.journal.calls import CallLog
from callward.journal.journal import Journal

TICK = 1.0
_TIDY_EVERY = 60.0
_TIDY_FOR = 0.25


class Upkeep:
    """Its thread starts when there is work and ends when there is none, so an idle guard costs nothing."""

    def __init__(self, engine: Engine, journal: Journal, calls: CallLog) -> None:
        self._engine, self._journal, self._calls = engine, journal, calls
        self.start_afresh()

    def start_afresh(self) -> None:
        self._lock = Lock()
        self._chores = Lock()
        self._stop: Event | None = None
        self._wanted = False
        self._next_tidy = 0.0
        self._calls.waiting.clear()

    def wake(self) -> None:
        self._wanted = True
        if self._stop is None:
            with self._lock:
                if self._stop is None:
                    self._stop = Event()
                    Thread(target=self._run, args=(self._stop,), name="callward-upkeep", daemon=True).start()

    def finish(self) -> None:
        """Does the last chores now. A write that is still running keeps its lease."""
        with self._lock:
            stop = self._stop
            if stop and not self._engine.leases:
                stop.set()
                self._stop = None
        if stop:
            self._do_chores()

    def _run(self, stop: Event) -> None:
        while not stop.wait(TICK):
            wanted, self._wanted = self._wanted, False
            leases = self._engine.leases.copy()
            with suppress(JournalError):
                self._journal.transact_all([settling.renew(id, lease) for lease, id in leases.items()])
            self._do_chores()
            with self._lock:
                if self._stop is stop and not (wanted or leases):
                    self._stop = None
                    # Read after the line above, so that `wake` either is seen here or starts a new thread.
                    if not self._wanted:
                        return
                    self._stop = stop

    def _do_chores(self) -> None:
        with self._chores, suppress(JournalError):
            self._calls.flush()
            started = time.monotonic()
            while started >= self._next_tidy and time.monotonic() < started + _TIDY_FOR:
                if not (self._journal.transact(retention.tidy()) | self._calls.tidy(self._engine.clock.time())):
                    self._next_tidy = started + _TIDY_EVERY
