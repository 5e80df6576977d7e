"""`callward pending` and `callward show`: what waits, and one operation's story."""

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

from callward.cli.listing import print_rows
from callward.cli.operating import Address, AsJson, Config, OperationId, iso, open_desk, print_json
from callward.console import describe
from callward.console.words import en
from callward.engine.operations.records import UNSPENT, Event, Record
from callward.outcome.display import shortened, visible
from callward.runtime.operator import Pending

_LONGEST_ARGUMENTS = 200


def pending(
    config: Config = None,
    journal: Address = None,
    as_json: AsJson = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000, help="How many to list.")] = 50,
    after: Annotated[str | None, typer.Option(metavar="ID", help="List those that come after this one.")] = None,
) -> None:
    """List the approvals and unknown outcomes that wait for a person, oldest first."""
    with open_desk(config, journal) as desk:
        records = desk.waiting(limit + 1, "" if after is None else desk.find(after).id)
    page = records[:limit]
    if as_json:
        for record in page:
            print_json(_waiting(record))
    elif page:
        _print_waiting(page)
    else:
        print("Nothing is waiting.")
    if len(records) > limit:
        print(f"More are waiting. For the next page, add: --after {page[-1].id}", file=sys.stderr)


def show(operation: OperationId, config: Config = None, journal: Address = None, as_json: AsJson = False) -> None:
    """Show an operation in full, with its timeline: checks, attempts, waits, status checks and decisions."""
    with open_desk(config, journal) as desk:
        record = desk.find(operation)
    if as_json:
        print_json(to_dict(record))
        return
    print_fields(
        {
            **heading(record),
            "state": en.STATES[describe.standing(record)],
            "expires": describe.moment(record.until, en) if record.until and record.state in UNSPENT else None,
            "key": "It holds its business key." if record.key else None,
            "why": describe.why_it_waits(record, en),
            "to check": describe.what_to_check(record, en),
        }
    )
    print_arguments(record)
    print("\nTimeline" if record.timeline else f"\n{en.PAGE['timeline_gone']}")
    for line in _timeline(record.timeline):
        print(f"  {line}")


def to_dict(record: Record) -> dict[str, Any]:
    return {
        "operation_id": record.id,
        "state": record.state,
        "reason": record.reason,
        "detail": record.detail,
        "guard": record.guard,
        "tool": record.tool,
        "caller": record.caller,
        "tenant": record.tenant,
        "conversation": record.conversation,
        "expires": iso(record.until) if record.state in UNSPENT else None,
        "holds_key": record.key is not None,
        "arguments": record.args,
        "timeline": dated(record.timeline),
    }


def dated(events: list[Event]) -> list[Event]:
    return [{**event, "at": iso(event["at"])} for event in events]


def heading(record: Record) -> dict[str, str | None]:
    return {
        "operation": record.id,
        "tool": record.tool,
        "guard": record.guard,
        "caller": record.caller,
        "tenant": record.tenant,
        "conversation": record.conversation,
    }


def print_fields(fields: dict[str, str | None]) -> None:
    for label, text in fields.items():
        if text:
            print(f"{label:<14}{visible(text)}")


def print_arguments(record: Record) -> None:
    if record.args is not None:
        print(f"\nArguments\n{describe.as_json(record.args, indent=2)}")


def _timeline(events: Iterable[Event]) -> Iterator[str]:
    for step in describe.steps(events, en):
        at = describe.moment(step.at, en)
        yield visible(f"{at}  {step.title}. {step.why or ''}".rstrip())
        for fact in step.facts:
            yield visible(f"{'':{len(at) + 4}}{fact.label}: {fact.value}".removesuffix(": "))


def _waiting(record: Record) -> dict[str, Any]:
    waiting = Pending.of(record)
    return {name: getattr(waiting, name) for name in Pending.__slots__} | {"since": waiting.since.isoformat()}


def _print_waiting(records: list[Record]) -> None:
    several = len({record.guard for record in records}) > 1
    rows = [
        (
            one.operation_id[:8],
            describe.moment(one.since.timestamp(), en)[5:-3],
            one.status,
            one.why,
            f"{one.guard}: {one.tool}" if several else one.tool,
            describe.whose(one.tenant, one.caller),
            shortened(describe.as_json(one.arguments), _LONGEST_ARGUMENTS),
        )
        for one in map(Pending.of, records)
    ]
    print_rows(("ID", "Since", "Status", "Why", "Tool", "Caller"), rows)
    print("\nSee one in full with `show ID`. Decide with `approve`, `deny` or `resolve`.")
