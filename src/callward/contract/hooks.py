"""Turns a function or a CEL expression into a hook. A function's parameters are filled by name."""

import inspect
import re
from collections.abc import Callable
from enum import EnumType
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias, get_origin

from callward.contract import annotations
from callward.contract.caller import Caller, Operation
from callward.contract.errors import ContractError
from callward.contract.model import Hook
from callward.contract.values import Place
from callward.outcome.plain import to_plain

Builder: TypeAlias = Callable[[str, str, Any], Callable[[Any], Any] | None]
"""Given a hook's name, a parameter and its type: what builds that type from JSON, if anything has to."""

VARIABLES = ("args", "caller", "facts", "operation", "reply")
NOT_HERE = {
    "facts": "Only rules, `approval` and later facts can read facts: permission comes before any look-up.",
    "reply": "There is no reply yet at this point. Check a reply under `verify`.",
    "operation": "There is no operation id at this point. Only `status` and `verify` can read it.",
}
_EMPTY = inspect.Parameter.empty
_EMPTIES = (None, list, dict, set, tuple)


class Reach(NamedTuple):
    """What the hooks at one point of a call can read, besides `args` and `caller`."""

    variables: frozenset[str] = frozenset()
    facts: frozenset[str] = frozenset()
    """The facts that have been read by then."""
    all_facts: frozenset[str] = frozenset()
    looked_up: frozenset[str] = frozenset()
    """The facts that are a tool's reply, and so are JSON data."""
    tool: Callable[..., Any] | None = None
    """The tool's function, whose defaults stand for the arguments that a call leaves out."""
    builder: Builder | None = None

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


def function_name(function: object) -> str:
    return str(getattr(annotations.unbound(function)[0], "__name__", "")) if callable(function) else ""


class _Parameter(NamedTuple):
    name: str
    kind: object
    default: Any
    annotation: Any
    unresolved: Exception | None


def _bind(function: Callable[..., Any], place: Place, reach: Reach) -> Hook:
    """Writes the call out as source, as dataclasses do, so that running a hook costs one more frame and no loop."""
    parameters = _parameters(function, place)
    namespace: dict[str, Any] = {"function": function}
    passed, names, ambiguous = [], set(), set()
    reads_any = False
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            namespace["taken"] = {other.name for other in parameters} - {name} | annotations.unbound(function)[1]
            passed.append("**{name: value for name, value in scope.args.items() if name not in taken}")
            reads_any = True
            continue
        if variable := _variable(parameter):
            if variable != "operation" and variable in NOT_HERE and variable not in reach.variables:
                raise place.error(f"The function takes {name!r}. {NOT_HERE[variable]}")
            source, is_json = f"scope.{variable}", variable in ("args", "reply")
            reads_any |= variable == "args"
            if not annotations.injected(parameter.annotation) and not _is_mapping(parameter.annotation):
                ambiguous.add(name)
        elif name in reach.facts:
            source, is_json = f"scope.facts[{name!r}]", name in reach.looked_up
            ambiguous.add(name)
        elif name in reach.all_facts:
            raise place.error(f"The function takes the fact {name!r}, which it cannot read. {NOT_HERE['facts']}")
        else:
            source, is_json = f"scope.args[{name!r}]", True
            names.add(name)
        if build := is_json and _build(parameter, function, place, reach):
            namespace[f"build_{name}"] = build
            source = f"build_{name}({source})"
        if name in names and (default := _default(parameter, reach.tool, place, typed=bool(build))) is not _EMPTY:
            namespace[f"default_{name}"] = default
            source = f"({source} if {name!r} in scope.args else default_{name})"
        passed.append(source if parameter.kind is inspect.Parameter.POSITIONAL_ONLY else f"{name}={source}")
    return Hook(
        eval(f"lambda scope: function({', '.join(passed)})", namespace),
        is_async=inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__),
        reads=None if reads_any else frozenset(names),
        names=frozenset(names),
        ambiguous=frozenset(ambiguous),
    )


def _parameters(function: Callable[..., Any], place: Place) -> list[_Parameter]:
    fillable, source = _fillable(function, place), inspect.unwrap(annotations.unbound(function)[0])
    return [_Parameter(one.name, one.kind, one.default, *_annotation(one.annotation, source)) for one in fillable]


def _fillable(function: Callable[..., Any], place: Place) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function)
    except (ValueError, NameError) as error:
        raise place.error(f"This function's parameters cannot be read ({error}). Wrap it in one of your own.") from None
    fixed = annotations.unbound(function)[1]
    return [
        one for one in signature.parameters.values() if one.kind is not one.VAR_POSITIONAL and one.name not in fixed
    ]


def _annotation(written: Any, function: Any) -> tuple[Any, Exception | None]:
    try:
        return annotations.resolve(written, function), None
    except Exception as error:  # Our own types may well be imported only for the type checker.
        name = re.sub(r"\w+\.|['\"]|\[.*| \| None$", "", str(written))
        known = {"Caller": Caller, "Operation": Operation, "Mapping": dict, "dict": dict}.get(name)
        return (known, None) if known else (Any, error)


def _is_mapping(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and hasattr(kind, "keys")


def _variable(parameter: _Parameter) -> str | None:
    """The variable that a parameter asks for. `operation: str` asks for the tool's argument of that name."""
    if typed := annotations.injected(parameter.annotation):
        return "caller" if typed is Caller else "operation"
    first = annotations.union_members(annotations.bare(parameter.annotation))[0]
    is_argument = (get_origin(first) or first) in (str, int, float, bool, list, Literal) or isinstance(first, EnumType)
    return parameter.name if parameter.name == "reply" or (parameter.name in VARIABLES and not is_argument) else None


def _build(parameter: _Parameter, function: object, place: Place, reach: Reach) -> Callable[[Any], Any] | None:
    if parameter.unresolved:
        raise place.error(f"The annotation of {parameter.name} {annotations.unresolved(parameter.unresolved)}")
    if reach.builder is None or parameter.annotation is Any:
        return None
    try:
        return reach.builder(function_name(function) or "the function", parameter.name, parameter.annotation)
    except ContractError as error:
        raise place.error(str(error)) from None


def _default(parameter: _Parameter, tool: Callable[..., Any] | None, place: Place, *, typed: bool) -> Any:
    """What stands for an absent argument. With nothing, the hook raises: an unasked-for None could pass a check."""
    if parameter.default is not _EMPTY:
        return parameter.default
    own = _fillable(tool, place) if tool else ()
    default: Any = next((one.default for one in own if one.name == parameter.name), _EMPTY)
    if hasattr(default, "validation_alias"):  # pydantic's Field. What a factory will give cannot be known.
        is_known = not default.is_required() and default.default_factory in _EMPTIES
        default = default.get_default(call_default_factory=True) if is_known else _EMPTY
    if default is not _EMPTY and (plain := to_plain(default)) != f"<{type(default).__name__}>":
        return default if typed else plain
    return None if NoneType in annotations.union_members(annotations.bare(parameter.annotation)) else _EMPTY
