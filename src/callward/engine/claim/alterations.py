"""Is this call a refused write, with the refused field changed?"""

from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.outcomes import refused
from callward.engine.stage import Check, Hold, Ruling
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Problem, Reason


def _check(engine: Engine, call: Call) -> Ruling:
    if not (field := engine.alterations.changed_field(call, engine.clock.monotonic())):
        return None
    if call.caller.turn is None:
        return Hold(Detail.CHANGED)
    return refused(call, Reason.ALTERED, NextStep.ASK_USER, problems=(Problem(field, "altered"),))


def _learn(engine: Engine, call: Call, outcome: Outcome) -> Steps[None]:
    if outcome.reason is Reason.RULE and call.broken_rule:
        engine.alterations.remember(call, call.broken_rule, engine.clock.monotonic())
    elif call.operation.id:
        engine.alterations.forget(call, engine.clock.monotonic())
    yield from ()


ALTERATIONS = Check(_check, applies=lambda contract: contract.effect != "read", in_drafts=False, learn=_learn)
