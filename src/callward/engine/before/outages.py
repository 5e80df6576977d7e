"""Has this call, or this tool, only just failed? A read with a fallback goes on to that, so it meets these later."""

from callward.engine.call import Call
from callward.engine.outcomes import breaker_open, held
from callward.engine.stage import Check
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import TRANSIENT


def _check_hold(engine: Engine, call: Call) -> Outcome | None:
    now = engine.clock.monotonic()
    hold = engine.loops.hold_on(call, now)
    return held(call, hold, now) if hold and not (call.contract.fallback and hold.reason in TRANSIENT) else None


def _check_breaker(engine: Engine, call: Call) -> Outcome | None:
    wait = engine.breakers.wait(call, engine.clock.monotonic())
    return breaker_open(engine, call, wait) if wait else None


LOOP_HOLD = Check(_check_hold, applies=lambda contract: True, in_drafts=False)
BREAKER = Check(_check_breaker, applies=lambda contract: not contract.fallback, in_drafts=False)
