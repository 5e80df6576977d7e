"""Is this call an unsettled or unanswered write in other words?"""

from collections.abc import Sequence

from callward.engine.claim.claim import Claim, Task, Turn
from callward.engine.claim.identity import is_reworded
from callward.engine.operations.finds import Find, SameSubject
from callward.engine.operations.records import BRIEF_HOLD, Record, State
from callward.engine.operations.transactions import View
from callward.engine.stage import Hold, JournalCheck
from callward.outcome.terms import Detail


def _find(claim: Claim) -> SameSubject:
    return SameSubject(claim.identity.caller_tool_hash, "", claim.worker)


def _reads(claim: Claim) -> Sequence[Find]:
    return () if claim.identity.key else (_find(claim),)


def _decide(claim: Claim, view: View) -> Hold | Turn | None:
    if claim.identity.key:
        return None
    reworded = [record for record in view.current(_find(claim)) if _rewords(claim, record)]
    for record in reversed(reworded):
        recent = view.now <= max(record.active or 0, record.last_seen) + BRIEF_HOLD
        if recent and (record.in_doubt or (record.state is State.DONE and not record.answered)):
            return Hold(Detail.REWORDED, record.id, at_once=True)
    assert claim.first_look is not None
    for record in reworded:
        # Until its worker shows a sign of life, the write may be in doubt without our knowing.
        if record.state is State.RUNNING and record.worker != claim.worker and record.updated <= claim.first_look:
            return Turn(claim, Task.LOOK_AGAIN, record)
    return None


def _rewords(claim: Claim, record: Record) -> bool:
    identity = claim.identity
    shared = len({receipt[:32] for receipt in record.receipts}) > 1
    here = shared or record.conversation_hash == identity.conversation_hash
    return here and record.args_hash != identity.args_hash and is_reworded(record.outline, identity.outline)


SUBJECTS = JournalCheck(_reads, _decide, applies=lambda contract: contract.effect == "write", in_drafts=False)
