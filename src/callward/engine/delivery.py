"""One worker's turn at a write whose intent is recorded: send it, and settle what became of it."""

from copy import copy
from functools import partial

from callward.contract.caller import Operation
from callward.contract.errors import JournalError
from callward.contract.model import NEVER
from callward.engine import settling
from callward.engine.call import Call
from callward.engine.classify import Failure
from callward.engine.effects import Steps
from callward.engine.fetching import next_attempt
from callward.engine.outcomes import failed, unknown
from callward.engine.recording import done, record_success, report, take_trail
from callward.engine.records import Record, State
from callward.engine.retry import wait_to_retry
from callward.engine.sending import Pause, Reply, Result, Send
from callward.engine.settling import Success
from callward.engine.state import Engine
from callward.engine.status import ask_status
from callward.engine.verification import judge
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Reason


class Delivery:
    def __init__(self, engine: Engine, call: Call, record: Record, *, in_doubt: bool) -> None:
        assert record.lease
        self._engine, self._call, self._id, self._lease = engine, call, record.id, record.lease
        self._earlier = Failure(Reason(record.reason or Reason.CONNECTION), possible=True) if in_doubt else None
        self._resumed = not in_doubt and record.sends > 1
        self._doubts = int(in_doubt)
        """How many sends may have had an effect. Nothing but proof ever lowers it."""
        self._sent = False
        self._in_flight: Send | None = None
        call.operation = Operation(record.id, call.operation.context)

    def run(self) -> Steps[Outcome | None]:
        """None means that this operation will never be applied, and the call may start afresh."""
        leases = self._engine.leases
        leases[self._lease] = self._id
        try:
            return (yield from self._deliver())
        except GeneratorExit:
            raise
        except BaseException:
            yield from self._record_interruption()
            raise
        finally:
            leases.pop(self._lease, None)

    def _deliver(self) -> Steps[Outcome | None]:
        engine, call = self._engine, self._call
        result = self._earlier or (yield from self._attempt())
        while isinstance(result, Failure):
            answer = (yield from ask_status(engine, call)) if self._doubts else None
            if answer is NEVER:
                return (yield from self._close_as_never(result))
            if answer:
                result = answer
            elif (yield from self._may_send_again(result)):
                result = yield from self._attempt()
            else:
                return (yield from self._give_up(result))
        if self._sent:
            engine.breakers.count(call, None, engine.clock.monotonic())
        yield from record_success(engine, call, result, answered=True)
        return done(call, self._id, result, replayed=not self._sent)

    def _attempt(self) -> Steps[Success | Failure]:
        engine, call = self._engine, self._call
        self._in_flight = attempt = next_attempt(engine, call)
        attempt.late = partial(self._on_late_result, call.attempts)
        result = yield attempt
        self._sent = True
        if isinstance(result, Pause):
            self._in_flight, self._resumed = None, True
            raise result.interrupt
        failure = yield from judge(engine, call, result)
        if failure is None:
            return Success(result.value, call.tool.verifies)
        self._in_flight = None
        self._doubts += failure.possible
        return failure

    def _may_send_again(self, failure: Failure) -> Steps[bool]:
        engine, call, contract = self._engine, self._call, self._call.contract
        if self._doubts and contract.effect == "write" and contract.idempotency_window is None:
            return False
        if not self._sent:
            now = engine.clock.monotonic()
            if engine.breakers.wait(call, now) or engine.loops.hold_on(call, now):
                return False
        elif not (yield from wait_to_retry(engine, call, failure)):
            return False
        try:
            go: bool = yield settling.resend(
                self._id, self._lease, contract, take_trail(call), in_doubt=bool(self._doubts)
            )
        except JournalError:
            return False
        return go

    def _close_as_never(self, failure: Failure) -> Steps[Outcome | None]:
        self._doubts = 0
        record = yield from self._let_go(State.FAILED, None)
        if record and record.state is State.FAILED:
            if not self._sent or (yield from wait_to_retry(self._engine, self._call, failure)):
                return None
        elif record and record.state is State.DONE:
            return report(self._engine, self._call, record, replayed=not self._sent)
        return self._count(failed(self._engine, self._call, failure, operation_id=self._id))

    def _give_up(self, failure: Failure) -> Steps[Outcome]:
        engine, call = self._engine, self._call
        record = yield from self._let_go(State.UNKNOWN if self._doubts else State.FAILED, failure)
        if record and record.state is State.DONE:
            return report(engine, call, record, replayed=not self._sent)
        # A worker that took it over while we stalled may have sent it.
        in_doubt = self._doubts or (record and record.state is not State.FAILED)
        return self._count((unknown if in_doubt else failed)(engine, call, failure, operation_id=self._id))

    def _count(self, outcome: Outcome) -> Outcome:
        if self._sent:
            now = self._engine.clock.monotonic()
            self._engine.breakers.count(self._call, outcome.reason, now)
            # Doubt has its own procedure, which only the receiver's request for a rest holds back.
            if not self._doubts or outcome.retry_after:
                self._engine.loops.count_failure(self._call, outcome, now)
        return outcome

    def _record_interruption(self) -> Steps[None]:
        if self._in_flight and self._in_flight.started:
            self._doubts += 1
            self._sent = True
        self._engine.trace(self._call, "interrupted")
        if self._doubts:
            yield from self._let_go(State.UNKNOWN, Failure(Reason.CONNECTION), answered=False)
        else:
            yield from self._let_go(State.PAUSED if self._resumed else State.FAILED, None, answered=False)

    def _let_go(self, state: State, failure: Failure | None, *, answered: bool = True) -> Steps[Record | None]:
        call = self._call
        try:
            record: Record | None = yield settling.let_go(
                self._id,
                self._lease,
                state,
                failure,
                take_trail(call),
                sent=self._sent,
                answered=answered,
                overdue_after=call.contract.approval_window,
            )
        except JournalError:
            return None
        return record

    def _on_late_result(self, number: int, result: Result) -> None:
        self._engine.spawn(self._record_late(number, result))

    def _record_late(self, number: int, result: Result) -> Steps[None]:
        if isinstance(result, Pause):
            return
        # The caller's own steps may still be running, on another thread, and may move on to a new operation.
        engine, call = self._engine, copy(self._call)
        call.operation, call.attempts, call.trail = Operation(self._id, call.operation.context), number, ()
        call.lend_args()
        engine.trace(call, "late")
        failure = yield from judge(engine, call, result)
        if failure is None:
            assert isinstance(result, Reply)
            yield from record_success(engine, call, Success(result.value, call.tool.verifies), answered=False)
        elif not failure.possible and self._is_only_doubt(number):
            yield settling.fail_late(self._id, self._lease, failure, call.trail)

    def _is_only_doubt(self, number: int) -> bool:
        return self._earlier is None and self._doubts == 1 and number == self._call.attempts
