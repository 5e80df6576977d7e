"""May this caller make this call?"""

from callward.engine.before.conditions import holds
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import begin
from callward.engine.outcomes import refused
from callward.engine.stage import Check
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import NextStep, Problem, Reason


def _check(engine: Engine, call: Call) -> Steps[Outcome | None]:
    for allow in call.contract.allow:
        begun = begin(allow, call.scope())
        allowed = begun is True or (yield from holds(engine, call, allow, begun, "permission"))
        if allowed is not True:
            problems = (Problem(None, "allow", message=allow.message),) if allow.message else ()
            step = NextStep.CONTACT_OPERATOR
            return allowed or refused(call, Reason.PERMISSION, step, problems=problems, stage="permission")
    return None


PERMISSION = Check(_check, applies=lambda contract: contract.allow)
