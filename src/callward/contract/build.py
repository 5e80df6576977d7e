"""Builds a checked contract from the keys that its author gave."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias, get_args

from callward.contract import sections, values
from callward.contract.consistency import check_fields, listed_arguments
from callward.contract.hooks import Builder, Reach, constant, hook
from callward.contract.keys import ContractKeys
from callward.contract.model import Contract, Effect, HttpEndpoint, is_glob
from callward.contract.values import Place

Keys: TypeAlias = Mapping[str, Any]

NORMALIZERS = ("numeric_strings", "json_strings", "drop_nulls")
_WRITE_ONLY = ("idempotency_window", "key", "key_window", "undone_by")
_NOT_FOR_READS = (*_WRITE_ONLY, "status", "doubt_window", "repeat")
_NO_USE_FOR = {"read": ("doubt_window", "repeat"), "idempotent": ("repeat", "fallback"), "write": ("fallback",)}


def matching_globs(name: str, entries: Mapping[str, Keys]) -> list[Keys]:
    """For a glob, the earlier ones that cover it."""
    found = []
    for other, keys in entries.items():
        if is_glob(other):
            if other == name:
                break
            if fnmatchcase(name, other):
                found.append(keys)
    return found


def build_contract(name: str, *own: Keys, shared: Sequence[Keys] = (), builder: Builder | None = None) -> Contract:
    """
    From the entries for this tool alone, over those that it shares with others.

    Raises ContractError for any mistake that shows without the tool's schema or the other tools.
    """
    place = Place(values.text(name, Place(None, ("A tool's name",))))
    fields = read_entries([*shared, *own], place, builder)
    if "effect" not in fields:
        raise place.error(
            "Add `effect`: read (it changes nothing), idempotent (running it twice is the same as once) or write."
        )
    # A glob may cover reads and writes, and tunes only those that have a use for the key.
    for key in _NO_USE_FOR[fields["effect"]]:
        if all(keys.get(key) is None for keys in own):
            fields.pop(key, None)
    contract = Contract(name=name, **fields)
    _check_effect(contract, fields, place)
    _check_windows(contract, place)
    if contract.http:
        check_fields(contract, listed_arguments(contract))
    return contract


def read_entries(entries: Sequence[Keys], place: Place, builder: Builder | None = None) -> dict[str, Any]:
    """A contract's fields. A later entry's key wins, but none takes away another's checks or sensitive arguments."""
    given = [values.record(keys, place, (), ContractKeys.__annotations__) for keys in entries]
    fields: dict[str, Any] = {}
    facts: dict[str, Any] = {}
    for keys, stated in zip(entries, given, strict=True):
        plain = {key: _PLAIN[key](value, place.at(key)) for key, value in stated.items() if key in _PLAIN}
        if "sensitive" in plain:
            plain["sensitive"] |= fields.get("sensitive", frozenset())
        if keys.get("timeout", 0) is None:  # For any other key, None means the default.
            plain["timeout"] = None
        fields |= plain
        for name, source in values.mapping(stated.get("facts", {}), place.at("facts")).items():
            if facts.setdefault(name, source) != source:
                raise place.at("facts", name).error("Another entry for this tool has a fact of this name. Rename one.")
    if "http" in fields and "python" in fields:
        raise place.at("python").error("A tool is backed by `http` or by `python`. Remove one of them.")

    looked_up = frozenset(name for name, source in facts.items() if not callable(source))
    start = Reach(all_facts=frozenset(facts), looked_up=looked_up, tool=fields.get("python"), builder=builder)
    for stated in given:
        for key, value in stated.items():
            if key not in _PLAIN:
                _read_hooks(key, value, place.at(key), start, fields)
    return fields


def _read_hooks(key: str, value: Any, place: Place, start: Reach, fields: dict[str, Any]) -> None:
    with_facts = start.plus("facts")._replace(facts=start.all_facts)
    match key:
        case "allow":
            allow = constant(value) if isinstance(value, bool) else hook(value, place, start, condition=True)
            fields[key] = (*fields.get(key, ()), allow)
        case "facts":
            earlier = fields.get(key, {})
            added = {name: source for name, source in value.items() if name not in earlier}
            fields[key] = earlier | sections.read_facts(added, place, start._replace(facts=frozenset(earlier)))
        case "rules":
            fields[key] = sections.read_rules(value, place, with_facts, fields.get(key, ()))
        case "approval":
            fields[key] = value if isinstance(value, bool) else hook(value, place, with_facts, condition=True)
        case "verify":
            fields[key] = hook(value, place, start.plus("operation", "reply"), condition=True)
        case "status":
            fields[key] = sections.read_status(value, place, start.plus("operation"))
        case "fallback":
            fields[key], fields["manual"] = sections.read_fallback(value, place, start)


def _check_effect(contract: Contract, fields: Mapping[str, Any], place: Place) -> None:
    if contract.effect == "read":
        for key in _NOT_FOR_READS:
            if fields.get(key):
                raise place.at(key).error(
                    "This key is for writes, and the effect is read. Remove it, or mend `effect`."
                )
        return
    if contract.fallback:
        raise place.at("fallback", 0).error(
            "Only a read may fall back on a tool or the cache: a write could happen twice. Keep only {manual: TEXT}."
        )
    if contract.effect == "idempotent":
        for key in (*_WRITE_ONLY, "repeat"):
            if fields.get(key) and (key, fields[key]) != ("repeat", "run"):
                raise place.at(key).error("An idempotent tool always runs. Remove this key, or make the effect write.")
    for key in ("key_window", "undone_by"):
        if key in fields and not contract.key:
            raise place.at(key).error("This frees a business key, and there is none. Add `key`, or remove this.")


def _check_windows(contract: Contract, place: Place) -> None:
    if contract.idempotency_window is None or contract.timeout is None:
        return
    retries = min(contract.attempts * contract.timeout, contract.time_allowed)
    if contract.idempotency_window < retries:
        raise place.at("idempotency_window").error(
            f"The window of {contract.idempotency_window:g} s is shorter than the attempts, which may take "
            f"{retries:g} s. Give the time for which the receiver really keeps ids, or lower `timeout` or `attempts`."
        )


def _description(value: object, place: Place) -> str:
    return "" if isinstance(value, str) and not value.strip() else values.text(value, place)


def _endpoint(value: object, place: Place) -> HttpEndpoint:
    from callward.contract.endpoint import read_endpoint

    return read_endpoint(value, place)


def _function(value: object, place: Place) -> object:
    if not callable(value):
        raise place.expected("a function (in a file, module:function)", value)
    return value


def _schema(value: object, place: Place) -> object:
    if not isinstance(value, Mapping | bool):
        raise place.expected("a JSON Schema (for a pydantic model, its model_json_schema())", value)
    return value


_PLAIN: dict[str, Callable[[Any, Place], Any]] = {
    "effect": lambda value, place: values.choice(value, place, get_args(Effect)),
    "description": _description,
    "internal": values.flag,
    "http": _endpoint,
    "python": _function,
    "input_schema": _schema,
    "normalize": lambda value, place: frozenset(
        values.choice(*one, NORMALIZERS) for one in values.entries(value, place)
    ),
    "approval_window": values.seconds,
    "timeout": values.seconds,
    "attempts": values.whole_number,
    "deadline": values.seconds,
    "retry_on": lambda value, place: frozenset(sections.read_reason(*one) for one in values.entries(value, place)),
    "errors": sections.read_errors,
    "output_schema": _schema,
    "match": sections.read_match,
    "idempotency_window": values.seconds,
    "doubt_window": values.seconds,
    "repeat": lambda value, place: values.choice(value, place, ("ask", "run")),
    "key": values.names,
    "key_window": values.seconds,
    "undone_by": values.text,
    "sensitive": lambda value, place: frozenset(values.names(value, place)),
}
"""The readers of the keys that hold no hooks."""
