"""Drops what is no longer needed: never an open operation, and never a business key."""

from callward.engine.operations.finds import Due
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Transaction, View
from callward.outcome.terms import Detail

BATCH = 200


def tidy() -> Transaction[bool]:
    """Says whether more may be due."""
    find = Due(BATCH)

    def decide(view: View) -> bool:
        records = view.records(find)
        for record in records:
            if not record.catch_up(view.now):
                discard(record, view.now)
        view.save(*records)
        return len(records) == BATCH

    return Transaction([find], decide, durable=False)


def discard(record: Record, now: float) -> None:
    """Drops a closed record, or all of it but its business key."""
    if record.observed:
        record.state = State.DROPPED
    elif record.state is State.DONE and record.key:
        record.result, record.verified, record.detail = None, False, Detail.NO_RESULT.value
        record.args = record.decision = None
        record.answered, record.timeline, record.outline = True, [], {}
    else:
        record.move(State.DROPPED, now)
