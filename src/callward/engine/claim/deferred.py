"""A call that is run on its approval, with its agent gone, may use that approval and do nothing else."""

from callward.engine.claim.claim import Claim
from callward.engine.operations.records import State
from callward.engine.operations.transactions import View
from callward.engine.stage import JournalCheck
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Status


def _decide(claim: Claim, view: View) -> Outcome | None:
    """A draft says that there was nothing left to do: another worker was first, or the approval was taken back."""
    approval = claim.call.request.approval
    if approval is None or any(
        one.id == approval and one.state is State.APPROVED for one in claim.identical_records(view)
    ):
        return None
    return claim.call.outcome(Status.DRAFT)


DEFERRED = JournalCheck(
    lambda claim: claim.identical, _decide, applies=lambda contract: contract.on_approval == "run", in_drafts=False
)
