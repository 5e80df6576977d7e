"""A journal that is down must not slow what is only observed."""

from functools import partial
from typing import Any, TypeVar

from callward.contract.errors import JournalError
from callward.engine.effects import ReadSecret, Steps
from callward.engine.intercept import intercepted
from callward.engine.operations.transactions import Transaction
from callward.engine.state import Engine

T = TypeVar("T")

REST = 30.0


def sparing_the_journal(engine: Engine, steps: Steps[T]) -> Steps[T]:
    """For a while after the journal has failed, it fails at once, so that calls do not each wait for it."""
    return intercepted(steps, partial(_perform, engine))


def _perform(engine: Engine, effect: Any) -> Steps[Any]:
    if not isinstance(effect, Transaction | ReadSecret):
        return (yield effect)
    if engine.clock.monotonic() < engine.journal_rests_until:
        raise JournalError("The journal has just failed.")
    try:
        return (yield effect)
    except JournalError:
        engine.journal_rests_until = engine.clock.monotonic() + REST
        raise
