"""Do the business rules hold, on facts that are read afresh?"""

from callward.contract.model import Hook
from callward.engine.before.conditions import holds
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import begin, invoke
from callward.engine.outcomes import refused, unverified
from callward.engine.send.attempts import look_up
from callward.engine.send.classify import Failure
from callward.engine.stage import Check
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import NextStep, Problem, Reason


def _check(engine: Engine, call: Call) -> Steps[Outcome | None]:
    """It stops at the first rule that does not pass: a later one may rely on it."""
    call.facts = facts = {}
    for name, source in call.contract.facts.items():
        if isinstance(source, Hook):
            fact = yield from invoke(engine, call, source, call.scope())
        else:
            fact = yield from look_up(engine, call, source, call.scope())
        if isinstance(fact, Failure):
            return unverified(call, "rules", fact)
        facts[name] = fact
    for rule in call.contract.rules:
        if (begun := begin(rule.require, call.scope())) is True:
            continue
        passed = yield from holds(engine, call, rule.require, begun, "rules", (Problem(rule.field, rule.name),))
        if passed is not True:
            problem = Problem(rule.field, rule.name, respell=rule.fixable, message=rule.message)
            next_step = NextStep.FIX_CALL if rule.fixable else NextStep.ASK_USER
            return passed or refused(call, Reason.RULE, next_step, problems=(problem,), stage="rules")
    return None


RULES = Check(_check, lambda contract: contract.facts, applies=lambda contract: contract.rules or contract.facts)
