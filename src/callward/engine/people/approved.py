"""Runs the approved calls whose agents have gone."""

from collections.abc import Callable
from typing import Any

from callward.contract.caller import Caller
from callward.engine.call import Call
from callward.engine.effects import Invoke, Steps
from callward.engine.hooks import HOOK_TIMEOUT
from callward.engine.operations import transitions
from callward.engine.operations.reconcile import ContextFactory
from callward.engine.operations.records import Record, State
from callward.engine.people.decisions import caller_of, unsettled
from callward.engine.request import Request
from callward.engine.send.backend import Reply
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import NextStep, Reason, Status

Refresh = Callable[[Caller], Any]
"""Given the caller as stored, it gives the `Caller` as they are now. It may be async."""

_PAGE = 200
_MAY_PASS_LATER = (Reason.FROZEN, Reason.UNVERIFIED)


def run_approved(
    engine: Engine, run: Callable[[Call], Steps[Outcome]], refresh: Refresh | None, context: ContextFactory | None
) -> Steps[list[Outcome]]:
    """One that a freeze or an outage holds back stays approved, for a later round."""
    outcomes, after = [], ""
    while page := (yield unsettled(engine.name, _PAGE, after, approved=True)):
        for record in page:
            if (call := (yield from _call_of(engine, record, refresh, context))) is None:
                continue
            outcome = yield from run(call)
            if outcome.status is Status.DRAFT:
                continue
            outcomes.append(outcome)
            is_final = outcome.next_step is not NextStep.TRY_LATER and outcome.reason not in _MAY_PASS_LATER
            if outcome.status is Status.REFUSED and is_final:
                yield transitions.withdraw_approval(record.id, str(outcome.reason))
        after = page[-1].id
    return outcomes


def _call_of(
    engine: Engine, record: Record, refresh: Refresh | None, context: ContextFactory | None
) -> Steps[Call | None]:
    """Both the contract under which it was approved and today's must say that it runs."""
    tool = engine.tools.get(record.tool)
    if not (record.state is State.APPROVED and record.deferred and tool and tool.contract.on_approval == "run"):
        return None
    caller = stored = caller_of(record)
    if refresh:
        caller = yield from _given(lambda: refresh(stored))
        if not isinstance(caller, Caller) or (caller.id, caller.tenant) != (stored.id, stored.tenant):
            engine.warn(f"Operation {record.id} was not run: `refresh` failed, or did not give the same caller.")
            return None
        caller = caller_of(record, caller.attributes)
    own = (yield from _given(lambda: [context(caller)])) if context else [None]
    if own is None:
        engine.warn(f"Operation {record.id} was not run: its context could not be made.")
        return None
    return Call(Request(record.tool, record.args, caller, None, own[0], approval=record.id, is_abandoned=lambda: True))


def _given(function: Callable[[], Any]) -> Steps[Any]:
    """None if it fails: one user's missing credentials must not hold up all the others."""
    result = yield Invoke(function, False, HOOK_TIMEOUT)
    return result.value if isinstance(result, Reply) else None
