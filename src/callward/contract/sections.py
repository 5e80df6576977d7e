"""Reads the keys of a contract that have a structure of their own."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from callward.contract import values
from callward.contract.hooks import VARIABLES, Reach, constant, function_name, hook
from callward.contract.keys import Rule
from callward.contract.model import (
    CacheFallback,
    ErrorPattern,
    Hook,
    Lookup,
    Requirement,
    StatusLookup,
    ToolFallback,
)
from callward.contract.values import Place
from callward.outcome.terms import FAILURES, Reason, Text


def read_reason(value: object, place: Place) -> Reason:
    return Reason(values.choice(value, place, FAILURES))


def read_facts(value: object, place: Place, reach: Reach) -> dict[str, Hook | Lookup]:
    facts: dict[str, Hook | Lookup] = {}
    for name, source in values.mapping(value, place).items():
        here = place.at(name)
        if not name.isidentifier() or name in VARIABLES:
            raise here.error(f"Name a fact with letters, digits and _, and none of {', '.join(VARIABLES)}.")
        # A fact may share its name with an argument that it is read from.
        earlier = reach.plus("facts")._replace(facts=reach.facts.union(facts), all_facts=reach.all_facts - {name})
        if callable(source):
            facts[name] = hook(source, here, earlier)
        elif isinstance(source, Mapping):
            facts[name] = _lookup(values.record(source, here, ("tool",), ("args",)), here, earlier)
        else:
            raise here.expected("{tool: ..., args: ...} or a function", source)
    return facts


def _lookup(given: Mapping[str, Any], place: Place, reach: Reach) -> Lookup:
    args = {}
    for name, source in values.mapping(given.get("args", {}), place.at("args")).items():
        is_constant = isinstance(source, int | float | None)
        args[name] = constant(source) if is_constant else hook(source, place.at("args", name), reach)
    return Lookup(values.text(given["tool"], place.at("tool")), args)


def read_rules(value: object, place: Place, reach: Reach, earlier: Sequence[Requirement]) -> tuple[Requirement, ...]:
    """The rules of other entries for the same tool come first."""
    rules = list(earlier)
    for rule, here in values.entries(value, place):
        if isinstance(rule, Rule):
            rule = {field.name: getattr(rule, field.name) for field in dataclasses.fields(rule)}
        is_bare = not isinstance(rule, Mapping)
        given = (
            {"require": rule}
            if is_bare
            else values.record(rule, here, ("require",), ("name", "field", "message", "fixable"))
        )
        require = hook(given["require"], here if is_bare else here.at("require"), reach, condition=True)
        only_argument = min(require.reads) if require.reads and len(require.reads) == 1 else None
        rules.append(
            Requirement(
                values.text(given.get("name", _rule_name(given["require"], rules)), here.at("name")),
                require,
                values.text(given["field"], here.at("field")) if "field" in given else only_argument,
                values.wording(given["message"], here.at("message")) if "message" in given else None,
                values.flag(given.get("fixable", False), here.at("fixable")),
            )
        )
    return tuple(rules)


def _rule_name(require: object, earlier: list[Requirement]) -> str:
    """Never an expression, since the model sees the name. One function may make many rules."""
    own, number = function_name(require), len(earlier) + 1
    if not own.isidentifier():
        return f"rule_{number}"
    return f"{own}_{number}" if any(rule.name == own for rule in earlier) else own


def read_errors(value: object, place: Place) -> tuple[ErrorPattern, ...]:
    if not isinstance(value, Mapping):
        return tuple(_pattern(*entry) for entry in values.entries(value, place))
    patterns = []
    for sign, reason in value.items():
        here = place.at(getattr(sign, "__name__", str(sign)))
        if str(sign).isdecimal():
            raise here.error(f"Say what this number is: [{{status: {sign}, reason: ...}}], or `contains` for text.")
        if isinstance(sign, str):
            patterns.append(ErrorPattern(read_reason(reason, here), contains=values.text(sign, here)))
        else:
            patterns.append(ErrorPattern(read_reason(reason, here), exception=_exception(sign, here)))
    return tuple(patterns)


def _pattern(value: object, place: Place) -> ErrorPattern:
    given = values.record(value, place, ("reason",), ("exception", "status", "contains"))
    if len(given) == 1:
        raise place.error("This pattern would match every error. Add `status`, `contains` or `exception`.")
    return ErrorPattern(
        read_reason(given["reason"], place.at("reason")),
        _exception(given["exception"], place.at("exception")) if "exception" in given else None,
        values.whole_number(given["status"], place.at("status"), 100, 599) if "status" in given else None,
        values.text(given["contains"], place.at("contains")) if "contains" in given else None,
    )


def _exception(value: object, place: Place) -> type[BaseException]:
    if not isinstance(value, type) or not issubclass(value, BaseException):
        raise place.expected("an exception class", value)
    return value


def read_match(value: object, place: Place) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {field: values.text(name, place.at(field)) for field, name in values.mapping(value, place).items()}
    return {name: name for name in values.names(value, place)}


def read_status(value: object, place: Place, reach: Reach) -> Hook | StatusLookup:
    if callable(value):
        return hook(value, place, reach)
    if not isinstance(value, Mapping):
        raise place.expected("{tool: ..., args: ..., applied: ...} or a function", value)
    given = values.record(value, place, ("tool", "applied"), ("args", "never", "result"))
    readers = {
        key: hook(given[key], place.at(key), reach.plus("reply"), condition=key != "result")
        for key in ("applied", "never", "result")
        if key in given
    }
    return StatusLookup(_lookup(given, place, reach), **readers)


def read_fallback(
    value: object, place: Place, reach: Reach
) -> tuple[tuple[ToolFallback | CacheFallback, ...], Text | None]:
    """The sources to try in order, and the `manual` text."""
    sources: list[ToolFallback | CacheFallback] = []
    manual = None
    for entry, here in values.entries(value, place):
        given = values.record(entry, here, (), ("tool", "args", "as_of", "partial", "cache", "manual"))
        if manual is not None:
            raise here.error("Nothing is tried after `manual`. Move `manual` to the end of the list.")
        if given.keys() == {"manual"}:
            manual = values.wording(given["manual"], here.at("manual"))
        elif given.keys() == {"cache"}:
            sources.append(CacheFallback(values.seconds(given["cache"], here.at("cache"))))
        elif "tool" in given and given.keys().isdisjoint({"cache", "manual"}):
            lookup = _lookup(given, here, reach)
            sources.append(
                ToolFallback(
                    lookup.tool,
                    lookup.args if "args" in given else None,
                    hook(given["as_of"], here.at("as_of"), reach.plus("reply")) if "as_of" in given else None,
                    values.wording(given["partial"], here.at("partial")) if "partial" in given else None,
                )
            )
        else:
            raise here.error("Give each fallback its own entry: {tool: NAME}, {cache: SECONDS} or {manual: TEXT}.")
    return tuple(sources), manual
