"""Checks a contract against its tool's arguments, and against the other tools that it names."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callward.contract.model import PLACEHOLDER, Contract, Hook, Lookup, StatusLookup, ToolFallback
from callward.contract.values import Place, suggest

_MAY_ADD_NAMES = ("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies")
_MAY_ALLOW_OTHERS = ("additionalProperties", "unevaluatedProperties", "patternProperties")
_EFFECTS = {
    "facts": (("read",), "A fact is read before any decision to act, so its tool must be a read."),
    "status": (("read", "idempotent"), "A status check is repeated freely, so its tool must be a read or idempotent."),
    "fallback": (("read",), "A fallback stands in for a read, so its tool must be a read."),
    "undone_by": (("write", "idempotent"), "A read undoes nothing. Name the tool that reverses this one."),
}

_named_by: dict[str, set[str]] = {}
"""Which tool names have ever named which, in any guard. It only says where to look, to spare a full search."""


class _Reference(NamedTuple):
    place: Place
    tool: str
    passes: frozenset[str] | None
    """The arguments that the named tool is given, if they are known."""

    @property
    def key(self) -> str:
        return str(self.place.path[0])


def listed_arguments(contract: Contract) -> frozenset[str] | None:
    """Every argument that the contract's own schema allows; None unless it plainly lists them all."""
    schema = contract.input_schema
    if not isinstance(schema, Mapping) or not isinstance(schema.get("properties"), Mapping):
        return None
    if any(key in schema for key in _MAY_ADD_NAMES) or any(
        schema.get(key, False) is not False for key in _MAY_ALLOW_OTHERS
    ):
        return None
    required = schema.get("required")
    return frozenset([*schema["properties"], *map(str, required if isinstance(required, list) else ())])


def check_fields(contract: Contract, names: frozenset[str] | None) -> None:
    """Raises if the contract names an argument that is not among `names`. None means that any name may come."""
    if names is None:
        return
    for place, name in _named_arguments(contract, names):
        if name not in names:
            raise place.error(f"The tool has no argument {name!r}. {suggest(name, names)}")
    for place, hook in _hooks(contract):
        for name in sorted(hook.ambiguous & names):
            cure = (
                "Rename the fact."
                if name in contract.facts
                else "Annotate it: as Caller, Operation or dict for Callward's own, or read it from `args`."
            )
            raise place.error(f"The parameter {name!r} could also mean the tool's argument of that name. {cure}")


def _named_arguments(contract: Contract, names: frozenset[str]) -> Iterator[tuple[Place, str]]:
    def root(path: str) -> str:
        return path if path in names else re.split(r"[.\[]", path)[0]

    tool = Place(contract.name)
    if contract.http:
        yield from ((tool.at("http", "url"), name) for name in PLACEHOLDER.findall(contract.http.url))
    for place, hook in _hooks(contract):
        yield from ((place, name) for name in sorted(hook.names))
    for index, rule in enumerate(contract.rules):
        if rule.field:
            yield tool.at("rules", index, "field"), root(rule.field)
    yield from ((tool.at("match", field), root(path)) for field, path in contract.match.items())
    yield from ((tool.at("key", index), name) for index, name in enumerate(contract.key))
    yield from ((tool.at("sensitive"), name) for name in sorted(contract.sensitive))


def _hooks(contract: Contract) -> list[tuple[Place, Hook]]:
    tool = Place(contract.name)
    found: list[tuple[Place, object]] = [(tool.at("allow"), hook) for hook in contract.allow]
    found += [(tool.at(key), getattr(contract, key)) for key in ("approval", "verify", "status")]
    found += [(tool.at("facts", name), source) for name, source in contract.facts.items()]
    found += [(tool.at("rules", index, "require"), rule.require) for index, rule in enumerate(contract.rules)]
    if isinstance(contract.status, StatusLookup):
        found += [(tool.at("status", key), getattr(contract.status, key)) for key in ("applied", "never", "result")]
    for place, lookup in lookups(contract):
        found += [(place.at("args", name), hook) for name, hook in (lookup.args or {}).items()]
        found.append((place.at("as_of"), getattr(lookup, "as_of", None)))
    return [(place, hook) for place, hook in found if isinstance(hook, Hook)]


def lookups(contract: Contract) -> Iterator[tuple[Place, Lookup | ToolFallback]]:
    """The other tools that a call may need."""
    for name, source in contract.facts.items():
        if isinstance(source, Lookup):
            yield Place(contract.name, ("facts", name)), source
    if isinstance(contract.status, StatusLookup):
        yield Place(contract.name, ("status",)), contract.status.lookup
    for index, fallback in enumerate(contract.fallback):
        if isinstance(fallback, ToolFallback):
            yield Place(contract.name, ("fallback", index)), fallback


def _references(contract: Contract) -> list[_Reference]:
    found = [
        _Reference(place.at("tool"), lookup.tool, None if lookup.args is None else frozenset(lookup.args))
        for place, lookup in lookups(contract)
    ]
    if contract.undone_by:
        found.append(_Reference(Place(contract.name, ("undone_by",)), contract.undone_by, frozenset(contract.key)))
    return found


def check_references(contract: Contract, contracts: Mapping[str, Contract]) -> None:
    """Checks the links between a tool and those registered so far, both ways. Call it for every tool, in any order."""
    for reference in _references(contract):
        _named_by.setdefault(reference.tool, set()).add(contract.name)
        if reference.tool == contract.name:
            raise reference.place.error("A tool cannot name itself here: that is a cycle. Name another tool.")
        if reference.tool in contracts:
            _check_link(reference, contracts[reference.tool])
    is_named = False
    for name in sorted(_named_by.get(contract.name, ())):
        for reference in _references(contracts[name]) if name in contracts else ():
            if reference.tool == contract.name:
                is_named = True
                _check_link(reference, contract)
    if is_named:
        _check_cycles(contract, contracts)


def _check_link(reference: _Reference, target: Contract) -> None:
    effects, advice = _EFFECTS[reference.key]
    if target.effect not in effects:
        raise reference.place.error(f"The effect of {target.name!r} is {target.effect}. {advice}")
    # The schema in a contract for a server's tool only tightens the server's, and need not list every argument.
    names = listed_arguments(target) if target.http or target.python else None
    if names is None or reference.passes is None:
        return
    for name in sorted(reference.passes - names):
        cure = "It must take every argument in `key`." if reference.key == "undone_by" else suggest(name, names)
        raise reference.place.error(f"The tool {target.name!r} has no argument {name!r}. {cure}")


def _check_cycles(contract: Contract, contracts: Mapping[str, Contract]) -> None:
    """The others held no cycle before, so any new one runs through this tool."""
    reached_from: dict[str, str] = {}
    waiting = [contract]
    while waiting:
        current = waiting.pop()
        for place, lookup in lookups(current):
            if lookup.tool == contract.name:
                trail = [current.name]
                while trail[-1] != contract.name:
                    trail.append(reached_from[trail[-1]])
                cycle = " -> ".join([*reversed(trail), contract.name])
                raise place.at("tool").error(f"These tools form a cycle: {cycle}. Remove one of the links.")
            if lookup.tool in contracts and lookup.tool not in reached_from:
                reached_from[lookup.tool] = current.name
                waiting.append(contracts[lookup.tool])


def missing_references(contract: Contract, contracts: Mapping[str, Contract]) -> list[str]:
    """The names of the tools that this contract needs, and that are not registered."""
    return list(dict.fromkeys(one.tool for one in _references(contract) if one.tool not in contracts))
