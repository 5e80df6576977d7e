"""Turns a function or a CEL expression into a hook. A function's parameters are filled by name."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from callward.contract.caller import Caller, Operation
from callward.contract.model import Hook
from callward.contract.values import Place

VARIABLES = ("args", "caller", "facts", "operation", "reply")
NOT_HERE = {
    "facts": "Only rules, `approval` and later facts can read facts: permission comes before any look-up.",
    "reply": "There is no reply yet at this point. Check a reply under `verify`.",
    "operation": "There is no operation id at this point. Only `status` and `verify` can read it.",
}
_EMPTY = inspect.Parameter.empty


class Reach(NamedTuple):
    """What the hooks at one point of a call can read, besides `args` and `caller`."""

    variables: frozenset[str] = frozenset()
    facts: frozenset[str] = frozenset()
    """The facts that have been read by then."""
    all_facts: frozenset[str] = frozenset()
    tool: Callable[..., Any] | None = None
    """The tool's function, whose defaults stand for the arguments that a call leaves out."""

    def plus(self, *variables: str) -> "Reach":
        return self._replace(variables=self.variables.union(variables))


def hook(value: object, place: Place, reach: Reach, *, condition: bool = False) -> Hook:
    if isinstance(value, str):
        from callward.contract.expressions import compile_expression

        return compile_expression(value, place, reach.variables, reach.facts, condition=condition)
    if callable(value):
        return _bind(value, place, reach)
    raise place.expected("a CEL expression or a function (in a file, {python: module:function})", value)


def constant(value: object) -> Hook:
    return Hook(lambda _: value, reads=frozenset())


def _bind(function: Callable[..., Any], place: Place, reach: Reach) -> Hook:
    """Writes the call out as source, as dataclasses do, so that running a hook costs one more frame and no loop."""
    parameters = _parameters(function, place)
    namespace: dict[str, Any] = {"function": function}
    passed, names, ambiguous = [], set(), set()
    reads_any = False
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is parameter.VAR_KEYWORD:
            namespace["taken"] = {other.name for other in parameters} - {name} | _fixed(function)
            passed.append("**{name: value for name, value in scope.args.items() if name not in taken}")
            reads_any = True
            continue
        if variable := _variable(parameter):
            if variable != "operation" and variable in NOT_HERE and variable not in reach.variables:
                raise place.error(f"The function takes {name!r}. {NOT_HERE[variable]}")
            source = f"scope.{variable}"
            reads_any |= variable == "args"
            if not _typed(parameter) and not re.match(r"dict|Dict|Mapping", _annotation(parameter)):
                ambiguous.add(name)
        elif name in reach.facts:
            source = f"scope.facts[{name!r}]"
            ambiguous.add(name)
        elif name in reach.all_facts:
            raise place.error(f"The function takes the fact {name!r}, which it cannot read. {NOT_HERE['facts']}")
        else:
            names.add(name)
            namespace[f"default_{name}"] = default = _default(parameter, reach.tool, place)
            source = f"scope.args[{name!r}]" if default is _EMPTY else f"scope.args.get({name!r}, default_{name})"
        passed.append(source if parameter.kind is parameter.POSITIONAL_ONLY else f"{name}={source}")
    return Hook(
        eval(f"lambda scope: function({', '.join(passed)})", namespace),
        is_async=inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__),
        reads=None if reads_any else frozenset(names),
        names=frozenset(names),
        ambiguous=frozenset(ambiguous),
    )


def _parameters(function: Callable[..., Any], place: Place) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except Exception:  # An annotation that exists only for the type checker is read as text.
        try:
            signature = inspect.signature(function)
        except ValueError:
            raise place.error("This function's parameters cannot be read. Wrap it in a function of your own.") from None
    fixed = _fixed(function)
    return [
        one for one in signature.parameters.values() if one.kind is not one.VAR_POSITIONAL and one.name not in fixed
    ]


def _fixed(function: Callable[..., Any]) -> set[str]:
    """The keywords that the author has bound, which a model's argument must never replace."""
    return set(function.keywords) if isinstance(function, functools.partial) else set()


def _annotation(parameter: inspect.Parameter) -> str:
    """The annotation as text, without module names."""
    annotation = parameter.annotation
    if annotation is _EMPTY:
        return ""
    return re.sub(
        r"\w+\.|['\"]", "", annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    )


def _typed(parameter: inspect.Parameter) -> str | None:
    annotation = parameter.annotation
    for kind, variable in ((Caller, "caller"), (Operation, "operation")):
        if annotation is kind or (isinstance(annotation, str) and _annotation(parameter) == kind.__name__):
            return variable
        if kind in get_args(annotation) and type(None) in get_args(annotation):
            return variable
    return None


def _variable(parameter: inspect.Parameter) -> str | None:
    """The variable that a parameter asks for. `operation: str` asks for the tool's argument of that name."""
    if typed := _typed(parameter):
        return typed
    if parameter.name != "reply" and re.match(r"(str|int|float|bool|list|Literal)\b", _annotation(parameter)):
        return None
    return parameter.name if parameter.name in VARIABLES else None


def _default(parameter: inspect.Parameter, tool: Callable[..., Any] | None, place: Place) -> Any:
    """What stands for an absent argument. With nothing, the hook raises: an unasked-for None could pass a check."""
    if parameter.default is not _EMPTY:
        return parameter.default
    for own in _parameters(tool, place) if tool else ():
        if own.name == parameter.name and isinstance(own.default, str | int | float | None):
            return own.default
    return (
        None if re.search(r"^Optional\[|^None \||\| None$|^Union\[.*None(Type)?\]$", _annotation(parameter)) else _EMPTY
    )
