"""The decisions before a call. Each gives a refusal, or None to go on."""

from callward.checks.parse import Malformed
from callward.contract.model import Hook, Requirement
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import begin, evaluate, finish, invoke
from callward.engine.outcomes import refused, unverified
from callward.engine.send.attempts import look_up
from callward.engine.send.classify import Failure
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Problem, Reason, Status

_LONGEST_NAME = 128
# Looking a member up on its enum costs as much as a function call, and this is the commonest refusal.
_REFUSED, _SCHEMA, _FIX_CALL, _ASK_USER = Status.REFUSED, Reason.SCHEMA, NextStep.FIX_CALL, NextStep.ASK_USER


def check_shape(engine: Engine, call: Call, to_send: bool, internal_too: bool = False) -> Outcome | None:
    """Is the tool known, and do the arguments have the right format and schema?"""
    tool = call.adopted or (engine.tools.get(call.name) if isinstance(call.name, str) else None)
    if (
        tool is None
        or call.missing_from is not None
        or (tool.contract.internal and not internal_too)
        or (to_send and not (tool.backend or call.backend))
    ):
        return _unknown_tool(engine, call)
    call.tool, call.contract, call.started = tool, tool.contract, engine.clock.monotonic()
    if tool.arguments is None:
        return unverified(call, "tool", detail=Detail.BROKEN_SCHEMA)
    try:
        problems = call.parse()
    except Malformed as malformed:
        return refused(call, Reason.FORMAT, NextStep.FIX_CALL, problems=(malformed.problem,), stage="format")
    if tool.prechecks:
        for precheck in tool.prechecks:
            problems = problems or precheck(call.args)
    return _against_schema(call, problems) if problems else None


def check_permission(engine: Engine, call: Call) -> Steps[Outcome | None]:
    for allow in call.contract.allow:
        verdict = begin(allow, call)
        if verdict is True or (verdict := (yield from finish(engine, call, verdict))) is True:
            continue
        if verdict is False or verdict is None:
            return refused(call, Reason.PERMISSION, NextStep.CONTACT_OPERATOR, stage="permission")
        return _undecided(engine, call, "permission", verdict)
    return None


def check_rules(engine: Engine, call: Call) -> Steps[Outcome | None]:
    """Reads the facts afresh, and stops at the first rule that does not pass: a later one may rely on it."""
    call.facts = {}
    if call.contract.facts:
        for name, source in call.contract.facts.items():
            if isinstance(source, Hook):
                fact = yield from invoke(engine, call, source, call)
            else:
                fact = yield from look_up(engine, call, source, call)
            if isinstance(fact, Failure):
                return unverified(call, "rules", fact)
            call.facts[name] = fact
    for rule in call.contract.rules:
        verdict = begin(rule.require, call)
        if verdict is True or (verdict := (yield from finish(engine, call, verdict))) is True:
            continue
        if verdict is False or verdict is None:
            return _broken_rule(call, rule)
        return _undecided(engine, call, "rules", verdict, (Problem(rule.field, rule.name),))
    return None


def needs_approval(engine: Engine, call: Call) -> Steps[bool | Outcome]:
    """Whether the contract asks for approval; a refusal if that cannot be told."""
    condition = call.contract.approval
    if isinstance(condition, bool):
        return condition
    verdict = yield from evaluate(engine, call, condition, call.scope())
    return verdict if isinstance(verdict, bool) else _undecided(engine, call, "rules", verdict)


def _undecided(engine: Engine, call: Call, stage: str, verdict: object, problems: tuple[Problem, ...] = ()) -> Outcome:
    if isinstance(verdict, Failure):
        return unverified(call, stage, verdict, problems=problems)
    engine.warn(f"A condition of the tool {call.name!r} gave a {type(verdict).__name__}. It must give True or False.")
    return unverified(call, stage, problems=problems)


def _against_schema(call: Call, problems: tuple[Problem, ...]) -> Outcome:
    next_step = _FIX_CALL
    for problem in problems:
        if not problem.respell:
            next_step = _ASK_USER
    return call.outcome(_REFUSED, reason=_SCHEMA, next_step=next_step, problems=problems, stage="schema")


def _broken_rule(call: Call, rule: Requirement) -> Outcome:
    problem = Problem(rule.field, rule.name, respell=rule.fixable, message=rule.message)
    next_step = NextStep.FIX_CALL if rule.fixable else NextStep.ASK_USER
    return refused(call, Reason.RULE, next_step, problems=(problem,), stage="rules")


def _unknown_tool(engine: Engine, call: Call) -> Outcome:
    from difflib import get_close_matches

    if not isinstance(call.name, str):
        call.name = ""
    name = call.name[:_LONGEST_NAME]
    visible = [known for known, tool in engine.tools.copy().items() if not tool.contract.internal and known != name]
    if call.missing_from is not None:
        visible = [known for known in call.missing_from if known in visible or known not in engine.tools]
    # Models put a namespace in front of the name, as in `default_api:book_room`.
    bare = name.replace(":", ".").replace("/", ".").rpartition(".")[2]
    return Outcome(
        Status.REFUSED,
        name,
        call.caller.locale,
        reason=Reason.UNKNOWN_TOOL,
        next_step=NextStep.FIX_CALL,
        stage="tool",
        suggestions=tuple(get_close_matches(bare, visible)),
    )
