"""Notes observed and recorded calls as they end, and has them written on a thread of its own."""

from collections import deque
from contextlib import suppress
from functools import partial
from itertools import count
from threading import Event, Lock, Thread
from typing import TypeVar

from callward.contract.caller import Caller
from callward.contract.errors import JournalError
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.intercept import intercepted
from callward.engine.operations.transactions import Entry, Transaction, View
from callward.engine.state import Engine
from callward.journal.journal import Journal
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Status
from callward.runtime import logs
from callward.runtime.recording.entries import moment
from callward.runtime.recording.findings import Example, Kind
from callward.runtime.recording.tape import Tape
from callward.runtime.recording.writing import Heard, Note, Taped, Writer, conversation_id

T = TypeVar("T", bound=Outcome | None)

_TICK = 0.5
_BATCH = 200
_ROOM = 64_000_000
"""In characters. If the journal cannot keep up, what does not fit is lost; no call ever waits for it."""
_OVERHEAD = 500


class Scribe:
    def __init__(self, engine: Engine, journal: Journal) -> None:
        self._engine, self._journal = engine, journal
        self.start_afresh()

    def start_afresh(self) -> None:
        self._writer, self._numbers = Writer(self._engine), count()
        self._waiting: deque[tuple[Note, int]] = deque()
        self._used = 0
        self._lock, self._writing = Lock(), Lock()
        self._stop: Event | None = None

    def recorded(self, call: Call, steps: Steps[T], *, asks: bool = False) -> Steps[T]:
        """The same steps, on tape. `asks` is for a framework's pause before a tool, which counts if it is held."""
        tape = Tape(self._engine, call)
        call.recorded_as, outcome = self._name(tape.at), None
        try:
            outcome = yield from intercepted(steps, tape.perform)
            return outcome
        finally:
            if outcome.status is not Status.DRAFT if isinstance(outcome, Outcome) else not asks:
                try:
                    event = tape.event(outcome, asks=asks)
                    self._add(Taped(call.recorded_as, event, tape.tools), len(event))
                except Exception as error:  # A recording is never worth a call.
                    logs.warn(f"A call could not be recorded: {type(error).__name__}.")

    def heard(self, text: str, caller: Caller, at: float) -> None:
        self._add(Heard(self._name(at), at, text, caller), len(text))

    def observed(self, call: Call, outcome: Outcome) -> None:
        caller, now = call.caller, self._engine.clock.time()
        where = caller.id, caller.tenant, conversation_id(caller)
        self._add((Kind.of(call, outcome), Example(now, *where, outcome.operation_id, call.recorded_as)), 0)

    def flush(self) -> None:
        """What the journal does not take now is kept for the next time."""
        with self._writing:
            while batch := [self._waiting.popleft() for _ in range(min(len(self._waiting), _BATCH))]:
                try:
                    entries = self._writer.entries((note for note, _ in batch), self._journal.store.secret())
                    self._journal.transact(Transaction((), partial(_save, *entries), durable=False))
                except JournalError as error:
                    self._waiting.extendleft(reversed(batch))
                    logs.warn(f"Observed or recorded calls could not be written, and may be lost. {error}")
                    return
                except Exception as error:
                    logs.warn(f"Some observed or recorded calls are lost: {type(error).__name__}.")
                with self._lock:
                    self._used -= sum(size for _, size in batch)

    def finish(self) -> None:
        with self._lock:
            stop, self._stop = self._stop, None
        if stop:
            stop.set()
        self.flush()

    def _name(self, at: float) -> str:
        return f"{moment(at)}:{next(self._numbers):012d}:{self._engine.worker}"

    def _add(self, note: Note, size: int) -> None:
        with self._lock:
            if fits := self._used + size + _OVERHEAD <= _ROOM:
                self._used += size + _OVERHEAD
                self._waiting.append((note, size + _OVERHEAD))
            if self._stop is None:
                with suppress(RuntimeError):  # No thread is to be had now; closing the guard writes it.
                    Thread(target=self._run, args=(stop := Event(),), name="callward-scribe", daemon=True).start()
                    self._stop = stop
        if not fits:
            logs.warn(f"Observed or recorded calls are being lost: {self._journal.address} is not keeping up.")

    def _run(self, stop: Event) -> None:
        while not stop.wait(_TICK):
            self.flush()
            with self._lock:
                if not self._waiting and self._stop is stop:
                    self._stop = None
                    return


def _save(put: list[Entry], counted: list[Entry], view: View) -> None:
    for entry in put:
        view.put(entry)
    for entry in counted:
        view.count(entry)
