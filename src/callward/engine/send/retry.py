"""Whether to try again, and when."""

from callward.engine.call import Call
from callward.engine.effects import Steps, Wait
from callward.engine.send.classify import Failure
from callward.engine.state import Engine

FIRST_WAIT = 0.2
LONGEST_WAIT = 10.0
_SHORTEST_ATTEMPT = 0.05


def time_left(engine: Engine, call: Call) -> float:
    return call.started + call.contract.time_allowed - engine.clock.monotonic()


def shortened_timeout(engine: Engine, call: Call) -> float | None:
    timeout = call.contract.timeout
    return timeout and min(timeout, max(time_left(engine, call), _SHORTEST_ATTEMPT))


def wait_to_retry(engine: Engine, call: Call, failure: Failure) -> Steps[bool]:
    """Waits and says True, or says False at once if there is to be no other attempt."""
    if failure.reason not in call.contract.retry_on or call.attempts >= call.contract.attempts:
        return False
    # With no contract, only words or a hint would speak for it. Then the model decides.
    if not call.tool.has_contract and (failure.by_words or (failure.possible and call.contract.effect == "idempotent")):
        return False
    return (yield from back_off(engine, call, call.attempts, failure.retry_after))


def back_off(engine: Engine, call: Call, tries: int, retry_after: float | None) -> Steps[bool]:
    """Waits longer the more tries there have been. Says False at once if that would pass the deadline."""
    ceiling = min(FIRST_WAIT * 2 ** min(tries - 1, 16), LONGEST_WAIT)
    seconds = (retry_after or 0) + ceiling * engine.random.uniform(0.5, 1)
    if seconds + _SHORTEST_ATTEMPT > time_left(engine, call):
        return False
    engine.trace(call, "wait", seconds=round(seconds, 3))
    yield Wait(seconds)
    return True
