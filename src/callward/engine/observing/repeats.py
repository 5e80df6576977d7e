"""Notes that an observed write really repeats another, whatever its contract would make of that. It stops nothing."""

from collections.abc import Sequence

from callward.engine.claim.claim import Claim
from callward.engine.operations.finds import ByKeys, Find
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import View
from callward.engine.stage import JournalCheck


def _reads(claim: Claim) -> Sequence[Find]:
    return [*claim.identical, ByKeys(claim.identity.keys)] if claim.identity.keys else claim.identical


def key_holders(claim: Claim, view: View) -> Sequence[Record]:
    return view.current(ByKeys(claim.identity.keys)) if claim.identity.keys else ()


def note_repeat(claim: Claim, view: View) -> None:
    earlier = [one for one in claim.identical_records(view) if one.live or claim.was_made_here(one)]
    window = claim.call.contract.key_window
    earlier += [one for one in key_holders(claim, view) if window is None or view.now <= (one.active or 0) + window]
    states = {one.state for one in earlier} if claim.call.contract.effect == "write" else set()
    is_open = State.UNKNOWN in states or State.RUNNING in states
    claim.call.repeats = "done" if State.DONE in states else "unknown" if is_open else None


REAL_REPEATS = JournalCheck(
    _reads, note_repeat, applies=lambda contract: contract.observe and contract.effect == "write", in_drafts=False
)
