"""Opens or finds a call's approval and never sends it, for frameworks whose pause is apart from the call itself."""

from callward.contract.errors import JournalError
from callward.engine.before.preflight import check_permission, check_shape
from callward.engine.call import Call
from callward.engine.claim.writing import clear, prepare_admission
from callward.engine.effects import Steps
from callward.engine.operations.recording import report
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Decided, Related, Transaction
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome


def open_approval(engine: Engine, call: Call) -> Steps[Outcome | None]:
    """None if the call would do anything but wait: running it then says what."""

    def decide(records: list[Record], now: float) -> Decided[Record | None]:
        (_, record), changed = admission.decide(records, now)
        return (record, changed) if record and record.state is State.AWAITING else (None, ())

    if check_shape(engine, call, to_send=False) or (yield from check_permission(engine, call)):
        return None
    try:
        admission = yield from prepare_admission(engine, call)
        yield from clear(engine, call, admission)
        waiting = yield Transaction(Related(admission.identity, admission.worker), decide)
    except JournalError:
        return None
    return report(engine, call, waiting) if waiting else None


def find_approval(engine: Engine, call: Call) -> Steps[str | None]:
    """Opens none, so that an answer can count only for a question that was asked before it."""

    def decide(records: list[Record], now: float) -> Decided[str | None]:
        same = admission.identity.same
        return next((one.id for one in records if one.state is State.AWAITING and one.same == same), None), ()

    if check_shape(engine, call, to_send=False):
        return None
    try:
        admission = yield from prepare_admission(engine, call)
        found: str | None = yield Transaction(Related(admission.identity, admission.worker), decide, durable=False)
    except JournalError:
        return None
    return found
