"""When are two writes the same operation? One pure decision, made inside the transaction that records intent."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from callward.contract.model import Contract
from callward.engine.claim.identity import Identity, is_reworded
from callward.engine.operations.records import LEASE, OPEN, UNSPENT, Record, State
from callward.engine.operations.transactions import REWORDING_WINDOW, Decided
from callward.outcome.terms import Detail

DAY = 86_400


class Verdict(Enum):
    UNRELATED = auto()  # no earlier write bears on it, and it is not cleared to be sent
    SEND = auto()  # the record is ours: a new operation, or a paused one that goes on
    SETTLE = auto()  # the record is ours, and in doubt
    WAIT = auto()  # an identical write is running
    LOOK_AGAIN = auto()  # this write in other words is running on a worker that may be dead
    PROBE = auto()  # an identical write failed on the tool's word alone: ask its status
    REPORT = auto()  # the record as it stands is the answer: done, unknown, awaiting or denied
    DUPLICATE = auto()  # another call's write holds the business key
    KEY_IN_DOUBT = auto()


Ruling = tuple[Verdict, Record | None]


@dataclass(slots=True)
class Admission:
    """One call's request to be let through."""

    contract: Contract
    identity: Identity
    worker: str
    lease: str
    draft: Callable[[float], Record]
    """Makes the new record, should one be needed."""
    clock: Callable[[], float]
    cleared: bool = False
    """It has passed holds, rules and the breaker."""
    approval: Detail | None = None
    """Why the checks ask for approval, if they do."""
    probed: tuple[str, ...] = ()
    """The operations whose status it has asked."""
    first_look: float | None = None
    decided_at: float = 0
    """By the worker's own clock."""
    earlier: Record | None = None
    """The same operation, as last found. What was read holds even if the commit then fails."""

    def decide(self, records: list[Record], now: float) -> Decided[Ruling]:
        if self.first_look is None:
            self.first_look = now
        self.decided_at, self.earlier = self.clock(), None
        changed: list[Record] = []
        if not records:
            return self._new_operation(records, None, now, changed), changed
        changed += [record for record in records if record.catch_up(now)]
        ruling = self._same_operation(records, now, changed) or self._beside_others(records, now, changed)
        return ruling, list({record.id: record for record in changed}.values())

    def rejoin(self, records: list[Record], now: float) -> Decided[Ruling]:
        """A waiter's next look. It keeps to the write that it waits for, even if another call has had the answer."""
        record, changed = next(iter(records), None), list[Record]()
        if record is None or record.state is State.PAUSED or (record.state is State.FAILED and not record.reason):
            return (Verdict.UNRELATED, None), ()
        if record.catch_up(now):
            return self._join(record, now) or (Verdict.REPORT, record), records
        if record.state is State.DONE:
            return self._answer_with(record, changed), changed
        return (Verdict.WAIT if record.state is State.RUNNING else Verdict.REPORT, record), ()

    def _same_operation(self, records: list[Record], now: float, changed: list[Record]) -> Ruling | None:
        identity, always_runs = self.identity, self.contract.effect != "write"
        identical = [record for record in reversed(records) if record.same == identity.same]
        if not always_runs and identity.receipt != identity.echo:
            for record in identical:
                if record.state is State.DONE and identity.receipt in record.receipts:
                    return self._answer_with(record, changed)
        for record in identical:
            if record.state in OPEN and not (always_runs and record.overtaken) and (ruling := self._join(record, now)):
                record.meet(identity.thread, now)
                record.add_receipt(identity.receipt)
                changed.append(record)
                return ruling
        if always_runs:
            return None
        for record in identical:
            if record.state is State.DONE and not record.answered and not _is_stale(record, now):
                return self._answer_with(record, changed)
        if ruling := self._key_holder(records, now, changed):
            return ruling
        for record in identical:
            if record.suspect and self.contract.status and record.id not in self.probed and self._is_near(record, now):
                return Verdict.PROBE, record
        return None

    def _join(self, record: Record, now: float) -> Ruling | None:
        """What an identical call does about a write that is still open."""
        contract = self.contract
        if record.state is State.PAUSED:
            # The later receipts are of twins that waited for it, and are no continuation.
            if self.identity.receipt != record.receipts[0]:
                return None
            record.take(self.lease, now, self.worker)
            record.sends += 1
            return Verdict.SEND, record
        assert record.active is not None
        lapsed = contract.doubt_window is not None and now > record.active + contract.doubt_window and not record.key
        if lapsed and record.state is State.UNKNOWN:
            return None
        self.earlier = record
        if record.state is State.RUNNING:
            record.worker = ""  # this call may end in `unknown`, and its model then reword it
            return Verdict.WAIT, record
        if not contract.status and time_to_resend(contract, record, now) < 0:
            return Verdict.REPORT, record
        record.take(self.lease, now)
        return Verdict.SETTLE, record

    def _key_holder(self, records: list[Record], now: float, changed: list[Record]) -> Ruling | None:
        key, window = self.identity.key, self.contract.key_window
        holder = next((record for record in records if key and record.key == key and not record.suspect), None)
        if holder is None:
            return None
        if holder.state in OPEN:
            return Verdict.KEY_IN_DOUBT, holder
        assert holder.active is not None
        if window is not None and now > holder.active + window:
            holder.key = None
            holder.log(now, "released", why="key_window")
            changed.append(holder)
            return None
        return self._answer_with(holder, changed) if holder.same == self.identity.same else (Verdict.DUPLICATE, None)

    def _answer_with(self, record: Record, changed: list[Record]) -> Ruling:
        self.earlier = record
        if not record.answered or self.identity.receipt not in record.receipts:
            record.answered = True
            record.add_receipt(self.identity.receipt)
            changed.append(record)
        return Verdict.REPORT, record

    def _beside_others(self, records: list[Record], now: float, changed: list[Record]) -> Ruling:
        concerns = [(record, why) for record in records if (why := self._concern(record, now))]
        if not concerns and any(self._may_be_dead_twin(record) for record in records):
            return Verdict.LOOK_AGAIN, None
        return self._new_operation(records, concerns[-1] if concerns else None, now, changed)

    def _new_operation(
        self, records: list[Record], concern: tuple[Record, Detail] | None, now: float, changed: list[Record]
    ) -> Ruling:
        identity = self.identity
        # A concern comes before the rules, since the earlier write may be the very reason that they would refuse.
        if not concern and not self.cleared:
            return Verdict.UNRELATED, None
        why = concern[1] if concern else self.approval
        asked = next((record for record in records if self._is_asked_for(record, why)), None) if records else None
        if asked and asked.state is not State.APPROVED:
            return Verdict.REPORT, asked
        if asked and not self.cleared:
            return Verdict.UNRELATED, None

        record = asked or self.draft(now)
        changed.append(record)
        if why and not asked:
            record.move(State.AWAITING, now, why=why.value, **({"earlier": concern[0].id} if concern else {}))
            record.detail, record.until = why.value, now + self.contract.approval_window
            return Verdict.REPORT, record
        if self.contract.effect == "read":
            record.move(State.USED, now)
            return Verdict.SEND, record
        for earlier in records:
            if self._is_superseded(earlier):
                earlier.clear_suspicion()
                earlier.answered = earlier.state is State.DONE
                changed.insert(0, earlier)
        record.take(self.lease, now, self.worker)
        fresh = self.draft(now) if asked else record
        record.conversation, record.attributes = fresh.conversation, fresh.attributes
        record.thread, record.key, record.receipts = identity.thread, identity.key, [identity.receipt]
        record.sent, record.active, record.sends, record.detail = now, now, 1, None
        return Verdict.SEND, record

    def _concern(self, record: Record, now: float) -> Detail | None:
        """Why an earlier write makes this one a matter for a person."""
        identity, contract = self.identity, self.contract
        if contract.effect != "write":
            return None
        identical, asks = record.same == identity.same, contract.repeat == "ask"
        unanswered = record.state is State.DONE and not record.answered
        if record.suspect:
            return Detail.AFTER_ERROR if self._shares_key(record) or (asks and self._was_made_here(record)) else None
        if identical and unanswered:
            return Detail.REPEAT
        if identity.key:
            return None
        if identical:
            if asks and record.state is State.DONE and self._was_made_here(record):
                return Detail.REPEAT
            return Detail.AFTER_PAUSE if asks and record.state is State.PAUSED else None
        recent = now <= max(record.active or 0, record.met) + REWORDING_WINDOW
        return Detail.REWORDED if recent and (unanswered or record.in_doubt) and self._rewords(record) else None

    def _rewords(self, record: Record) -> bool:
        identity = self.identity
        return record.thread in (identity.thread, identity.lane) and is_reworded(record.outline, identity.outline)

    def _was_made_here(self, record: Record) -> bool:
        """Whether an identical call in this conversation has sent it, or shared its outcome."""
        return any(receipt.startswith(self.identity.echo) for receipt in record.receipts)

    def _shares_key(self, record: Record) -> bool:
        return record.key is not None and record.key == self.identity.key

    def _may_be_dead_twin(self, record: Record) -> bool:
        """Until that worker shows a sign of life, its write may be in doubt without our knowing."""
        assert self.first_look is not None
        return (
            record.state is State.RUNNING
            and record.worker != self.worker
            and record.updated <= self.first_look
            and self.contract.effect == "write"
            and not self.identity.key
            and self._rewords(record)
        )

    def _is_asked_for(self, record: Record, why: Detail | None) -> bool:
        """Whether it is this call's approval. In its own conversation it counts even if the cause has gone."""
        is_approval = record.state in UNSPENT or (record.state is State.DENIED and record.live)
        return is_approval and record.same == self.identity.same and bool(why or record.thread == self.identity.thread)

    def _is_superseded(self, record: Record) -> bool:
        """Whether sending this call deals with an earlier write's loose end."""
        if record.suspect:
            return self._was_made_here(record) or self._shares_key(record)
        return record.same == self.identity.same and record.state is State.DONE and not record.answered

    def _is_near(self, record: Record, now: float) -> bool:
        return bool(record.key) or self._was_made_here(record) or not _is_stale(record, now)


def time_to_resend(contract: Contract, record: Record, now: float) -> float:
    """For how long a write in doubt may go again under its own id with no second effect; below 0 if it may not."""
    if contract.effect == "idempotent":
        return LEASE
    assert record.sent is not None
    window = contract.idempotency_window
    return -1 if window is None else min(LEASE, record.sent + window - (contract.timeout or 30) - now)


def _is_stale(record: Record, now: float) -> bool:
    return record.overtaken or now > (record.active or 0) + DAY
