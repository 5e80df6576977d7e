"""Stands between some steps and their driver."""

from collections.abc import Callable
from typing import Any, TypeVar

from callward.engine.effects import Steps

T = TypeVar("T")


def intercepted(steps: Steps[T], perform: Callable[[Any], Steps[Any]]) -> Steps[T]:
    """Each effect goes to `perform`, which may pass it on or answer it. What that raises is thrown into the steps."""
    answer: Any = None
    advance: Callable[[Any], Any] = steps.send
    try:
        while True:
            effect = advance(answer)
            try:
                answer, advance = (yield from perform(effect)), steps.send
            except GeneratorExit:
                raise
            except BaseException as error:
                answer, advance = error, steps.throw
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        steps.close()
