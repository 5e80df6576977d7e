"""An author's condition must give True or False. Anything else leaves the call unverified."""

from callward.contract.model import Hook
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import finish
from callward.engine.outcomes import unverified
from callward.engine.send.classify import Failure
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Problem


def holds(
    engine: Engine, call: Call, condition: Hook, begun: object, stage: str, problems: tuple[Problem, ...] = ()
) -> Steps[bool | Outcome | None]:
    """Given what `begin` gave: the condition's value, or the refusal if it cannot be told."""
    value = yield from finish(engine, call, begun)
    if value is None or isinstance(value, bool):
        call.blamed = condition.reads or ()
        return value
    return undecided(engine, call, stage, value, problems)


def undecided(engine: Engine, call: Call, stage: str, value: object, problems: tuple[Problem, ...] = ()) -> Outcome:
    if isinstance(value, Failure):
        return unverified(call, stage, value, problems=problems)
    engine.warn(f"A condition of the tool {call.name!r} gave a {type(value).__name__}. It must give True or False.")
    return unverified(call, stage, problems=problems)
