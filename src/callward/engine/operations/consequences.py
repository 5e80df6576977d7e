"""What an operation's move means for the rest of the journal, whoever made it. It is saved with the move."""

from decimal import Decimal

from callward.engine.conversation.memory import count_success
from callward.engine.operations.finds import SameSubject
from callward.engine.operations.records import Record, State
from callward.engine.operations.tallies import tally_of
from callward.engine.operations.transactions import View
from callward.outcome.terms import Detail


def follow(view: View, record: Record, before: State) -> None:
    if record.state is before:
        return
    if record.state is State.FAILED:
        for share in record.shares:
            tally_of(record.guard, share).give_back(view, share)
    elif before is State.FAILED and record.state is State.DONE:
        tallies = [(tally_of(record.guard, share), Decimal(share["amount"])) for share in record.shares]
        record.shares = [tally.take(view, amount, record.id) for tally, amount in tallies]
    if record.state is State.DONE and record.scope and not record.rejected:
        count_success(view, record.guard, record.scope, record.tool, record.retention)
    elif record.state is State.FAILED and record.holds_others:
        for other in _waiting_beside(view, record):
            if other.detail == Detail.REWORDED and other.behind == record.id:
                _withdraw(view, other, record)
    elif record.state is State.APPROVED and record.gist and record.subject:
        for other in _waiting_beside(view, record):
            if other.gist == record.gist:
                _withdraw(view, other, record)


def _waiting_beside(view: View, record: Record) -> list[Record]:
    beside = view.current(SameSubject(record.caller_tool_hash, record.subject_hash))
    return [other for other in beside if other.state is State.AWAITING]


def _withdraw(view: View, waiting: Record, cause: Record) -> None:
    waiting.move(State.WITHDRAWN, view.now, earlier=cause.id)
    view.save(waiting)
