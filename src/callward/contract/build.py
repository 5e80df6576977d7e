"""Builds a checked contract from the keys that its author gave."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from callward.contract import sections, values
from callward.contract.consistency import check_fields, listed_arguments
from callward.contract.hooks import Reach, constant, hook
from callward.contract.keys import ContractKeys
from callward.contract.model import Contract, Effect, HttpEndpoint
from callward.contract.values import Place

NORMALIZERS = ("numeric_strings", "json_strings", "drop_nulls")
_WRITE_ONLY = ("idempotency_window", "key", "key_window", "undone_by")
_NOT_FOR_READS = (*_WRITE_ONLY, "status", "doubt_window", "repeat")


def build_contract(name: str, keys: Mapping[str, Any]) -> Contract:
    """Raises ContractError for any mistake that shows without the tool's schema or the other tools."""
    place = Place(values.text(name, Place(None, ("A tool's name",))))
    fields = read_keys(keys, place)
    if "effect" not in fields:
        raise place.error(
            "Add `effect`: read (it changes nothing), idempotent (running it twice is the same as once) or write."
        )
    contract = Contract(name=name, **fields)
    _check_effect(contract, fields, place)
    _check_windows(contract, place)
    if contract.http:
        check_fields(contract, listed_arguments(contract))
    return contract


def read_keys(keys: Mapping[str, Any], place: Place) -> dict[str, Any]:
    """The fields of a contract, each checked alone. None means the default, but for `timeout`."""
    given = values.record(keys, place, (), ContractKeys.__annotations__)
    fields = {key: _PLAIN[key](value, place.at(key)) for key, value in given.items() if key in _PLAIN}
    if keys.get("timeout", 0) is None:
        fields["timeout"] = None
    if "http" in fields and "python" in fields:
        raise place.at("python").error("A tool is backed by `http` or by `python`. Remove one of them.")

    facts = frozenset(values.mapping(given.get("facts", {}), place.at("facts")))
    start = Reach(all_facts=facts, tool=fields.get("python"))
    with_facts = start.plus("facts")._replace(facts=facts)
    for key, value in given.items():
        here = place.at(key)
        match key:
            case "allow":
                fields[key] = constant(value) if isinstance(value, bool) else hook(value, here, start, condition=True)
            case "facts":
                fields[key] = sections.read_facts(value, here, start)
            case "rules":
                fields[key] = sections.read_rules(value, here, with_facts)
            case "approval":
                fields[key] = value if isinstance(value, bool) else hook(value, here, with_facts, condition=True)
            case "verify":
                fields[key] = hook(value, here, start.plus("operation", "reply"), condition=True)
            case "status":
                fields[key] = sections.read_status(value, here, start.plus("operation"))
            case "fallback":
                fields[key], fields["manual"] = sections.read_fallback(value, here, start)
    return fields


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
