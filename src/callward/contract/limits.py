"""The keys that reach across calls, `limits` and `sources`: the shape of each, its reader, and what it mentions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import get_args

from callward.contract import shapes, values
from callward.contract.hooks import function_name, hook
from callward.contract.model import Argument, Contract, Limit, Mention, Over, Per
from callward.contract.reach import Reach
from callward.contract.shapes import HOOK, TEXT, WORDING, about
from callward.contract.values import Place

USER = "user"
"""The source that stands for the user's own words."""

LIMIT = shapes.record(
    "max",
    "per",
    max=about("The most calls, or the largest sum, that is allowed.", {"type": "number", "minimum": 0}),
    per=about(
        "What is counted together. A subject is counted across a tenant's callers.", shapes.choice(get_args(Per))
    ),
    sum=about("The amount to add up, such as args.amount. Without it, calls are counted.", HOOK),
    window=about("How long each call counts for. By default, for ever.", shapes.SECONDS),
    over=about("What becomes of a call past the limit. By default, refuse.", shapes.choice(get_args(Over))),
    name=about("Limits with one name are one limit, shared between tools.", TEXT),
    message=about("What the user is told of a refusal.", WORDING),
)
SOURCES = shapes.mapping_of({**shapes.list_of(TEXT), "minItems": 1})


def read_limits(value: object, place: Place, reach: Reach) -> tuple[Limit, ...]:
    return tuple(_limit(values.record(entry, here, LIMIT), here, reach) for entry, here in values.entries(value, place))


def _limit(given: Mapping[str, object], place: Place, reach: Reach) -> Limit:
    most, summed = given["max"], given.get("sum")
    if summed is None:
        most = values.whole_number(most, place.at("max"), least=0)
    elif isinstance(most, bool) or not isinstance(most, int | float | Decimal) or not 0 <= float(most) < 1e30:
        raise place.at("max").expected("a number from 0 up", most)
    amount = None if summed is None else hook(summed, place.at("sum"), reach)
    measure = summed if isinstance(summed, str) else f"{function_name(summed)}{sorted(amount.names)}" if amount else ""
    return Limit(
        max=Decimal(str(most)),
        per=values.choice(given["per"], place.at("per"), get_args(Per)),  # type: ignore[arg-type]
        sum=amount,
        measure="".join(measure.split()),
        window=values.seconds(given["window"], place.at("window")) if "window" in given else None,
        over=values.choice(given.get("over", "refuse"), place.at("over"), get_args(Over)),  # type: ignore[arg-type]
        name=values.text(given["name"], place.at("name")) if "name" in given else None,
        message=values.wording(given["message"], place.at("message")) if "message" in given else None,
    )


def in_limits(limits: Sequence[Limit], place: Place) -> list[Mention]:
    return [(place.at(index, "sum"), limit.sum) for index, limit in enumerate(limits) if limit.sum]


def check_limits(contract: Contract, place: Place) -> None:
    nameless = set()
    for index, limit in enumerate(contract.limits):
        if limit.sum and not limit.name and limit.measure.startswith(("<lambda>", "[")):
            if (total := (limit.measure, limit.per, limit.window)) in nameless:
                raise place.at(index).error(
                    "Two limits add up functions that have no names, so their totals cannot be told apart. Give each "
                    "limit a `name`, or write the functions with `def`."
                )
            nameless.add(total)
        if limit.per == "subject" and not (contract.subject or contract.key):
            raise place.at(index, "per").error(
                "Say what the subject is, with `subject` or `key`: a guess is not enough."
            )


def check_shared_limits(limits: Sequence[Limit], shared: dict[str, Limit], place: Place) -> None:
    """`shared` holds the first limit of each name, and gains the new names."""
    for index, limit in enumerate(limits):
        first = shared.get(limit.name or "", limit)
        if (first.max, first.per, first.window, not first.sum) != (limit.max, limit.per, limit.window, not limit.sum):
            raise place.at("limits", index).error(
                f"Another limit is named {limit.name!r}. Give both the same `max`, `per` and `window`, and a `sum` in "
                "both or neither; or rename one."
            )
        if limit.name:
            shared[limit.name] = first


def read_sources(value: object, place: Place) -> dict[str, tuple[str, ...]]:
    sources = {path: values.names(names, place.at(path)) for path, names in values.mapping(value, place).items()}
    for path, names in sources.items():
        if not names:
            raise place.at(path).error("No value could pass. List `user`, a tool, or a tool's field as `tool.field`.")
        if indexed := next((one for one in (path, *names) if re.search(r"\[[^]]", one)), None):
            raise place.at(path).error(f"Leave the index out of {indexed!r}: a path goes through every item of a list.")
    return {path: tuple(name.replace("[]", "") for name in names) for path, names in sources.items()}


def in_sources(sources: Mapping[str, Sequence[str]], place: Place) -> Iterator[Mention]:
    return ((place.at(path), Argument(path, may_be_path=True)) for path in sources)


def steps_of(path: str) -> list[str]:
    return path.replace("[]", "").split(".")


def source_tools(source: str) -> list[str]:
    """The tools that a source could name, since a tool's name and a field's path may both hold dots."""
    parts = source.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
