"""Drops what is no longer needed: never an open operation, and never a business key."""

from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Decided, Due, Transaction
from callward.outcome.terms import Detail

BATCH = 200


def tidy() -> Transaction[bool]:
    """Says whether more may be due."""

    def decide(records: list[Record], now: float) -> Decided[bool]:
        for record in records:
            if not record.catch_up(now):
                discard(record, now)
        return len(records) == BATCH, records

    return Transaction(Due(BATCH), decide, durable=False)


def discard(record: Record, now: float) -> None:
    """Drops a closed record, or all of it but its business key."""
    if record.state is State.DONE and record.key:
        record.result, record.verified, record.detail = None, False, Detail.NO_RESULT.value
        record.answered, record.timeline, record.outline = True, [], {}
    else:
        record.move(State.DROPPED, now)
