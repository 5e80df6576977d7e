"""Runs an author's hooks and expressions."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn

from callward.contract.model import Hook, Scope
from callward.engine.call import Call
from callward.engine.effects import Invoke, Steps
from callward.engine.send.backend import Pause, Reply
from callward.engine.send.classify import Failure, classify
from callward.engine.state import Engine
from callward.outcome.terms import Reason

HOOK_TIMEOUT = 30.0


class _Raised(NamedTuple):
    error: Exception


def evaluate(engine: Engine, call: Call, hook: Hook, scope: Scope) -> Steps[Any]:
    """A hook's value, or a `Failure`. A sync one runs in place."""
    return finish(engine, call, begin(hook, scope))


def begin(hook: Hook, scope: Scope) -> Any:
    """The value, or what `finish` makes one of. A condition that gives True needs no more."""
    try:
        return hook.run(scope)
    except Exception as error:
        return _Raised(error)


def finish(engine: Engine, call: Call, begun: Any) -> Steps[Any]:
    if type(begun) is _Raised:
        # Only the driver's side knows a library's timeout, or a framework's interrupt, when it sees one.
        rest = Invoke(partial(_raise, begun.error), False, None)
    elif hasattr(type(begun), "__await__"):  # also from a lambda or a sync decorator around an async function
        rest = Invoke(lambda: begun, True, call.contract.timeout or HOOK_TIMEOUT)
    else:
        return begun
    result = yield from _perform(engine, call, rest)
    return Failure(Reason.CONTRACT) if isinstance(result, Failure) and result.reason is Reason.TOOL_ERROR else result


def _raise(error: Exception) -> NoReturn:
    raise error


def evaluate_each(
    engine: Engine, call: Call, hooks: Mapping[str, Hook], scope: Scope
) -> Steps[dict[str, Any] | Failure]:
    values = {}
    for name, hook in hooks.items():
        values[name] = value = yield from evaluate(engine, call, hook, scope)
        if isinstance(value, Failure):
            return value
    return values


def invoke(engine: Engine, call: Call, hook: Hook, scope: Scope) -> Steps[Any]:
    """The value of a hook that may do I/O, or a `Failure`. It has the tool's timeout."""
    timeout = call.contract.timeout or (HOOK_TIMEOUT if hook.is_async else None)
    return (yield from _perform(engine, call, Invoke(partial(hook.run, scope), hook.is_async, timeout, hook)))


def _perform(engine: Engine, call: Call, invocation: Invoke) -> Steps[Any]:
    result = yield invocation
    if isinstance(result, Reply):
        return result.value
    if isinstance(result, Pause):
        raise result.interrupt
    failure = classify(result, call.contract, call.args)
    engine.trace(call, "hook", reason=failure.reason.value, **describe(result.error))
    return failure


def describe(error: BaseException | None) -> dict[str, str]:
    """An exception's class and place, and nothing that it says."""
    if error is None:
        return {}
    description = {"exception": f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")}
    traceback = error.__traceback__
    while traceback:
        frame = traceback.tb_frame
        description["place"] = f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}:{traceback.tb_lineno}"
        traceback = traceback.tb_next
    return description
