"""`callward call`: one guarded call."""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from callward.cli.operating import Address
from callward.contract.caller import Caller
from callward.outcome.display import visible
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, Status


def call(
    contracts: Annotated[Path, typer.Argument(metavar="CONTRACTS", help="A contract file.")],
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="One of its tools.")],
    arguments: Annotated[
        str, typer.Argument(metavar="ARGUMENTS", help="A JSON object, or - to read it from standard input.")
    ] = "{}",
    journal: Address = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the outcome as one line of JSON.")] = False,
    call_id: Annotated[
        str | None, typer.Option(help="A write repeated with the same id gives its stored answer.")
    ] = None,
    caller: Annotated[str | None, typer.Option(help="The caller's id. Default: the file's caller, or cli.")] = None,
    tenant: Annotated[str | None, typer.Option(help="The caller's tenant.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Repeats are recognised within one conversation.")] = None,
    locale: Annotated[str | None, typer.Option(help="The language of the user's message: en or tr.")] = None,
    attributes: Annotated[str | None, typer.Option(help="The caller's attributes, as a JSON object.")] = None,
) -> None:
    """Make one guarded call, and print its outcome.

    Exits with 0 if there is a result (done or fallback), 1 if not, and 2 if the contract file cannot be used.
    """
    from callward.checks.parse import MAX_BYTES
    from callward.guard import Guard

    if caller == "":
        raise typer.BadParameter("It must not be empty.", param_hint="--caller")
    given = {"tenant": tenant, "conversation": conversation, "locale": locale, "attributes": _object(attributes)}
    # Bytes, so that the arguments are read as UTF-8 whatever the locale.
    source = sys.stdin.buffer.read(MAX_BYTES + 1) if arguments == "-" else os.fsencode(arguments)
    with Guard.from_file(contracts, journal=journal) as guard:
        who = guard.caller or Caller("cli")
        if caller and caller != who.id:
            # The file's attributes are its own caller's permissions, and are not lent to another.
            who = replace(who, id=caller, attributes={})
        who = replace(who, **{name: value for name, value in given.items() if value is not None})
        outcome = guard.call(tool, source, who, call_id=call_id)
        where = ("--journal", guard._runtime.journal.address) if journal else ("-c", str(contracts))
        print(json.dumps(outcome.to_dict()) if as_json else _report(outcome))
        for line in _ways_out(outcome, where):
            print(visible(line), file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(0 if outcome.has_result else 1)


def _object(text: str | None) -> Any:
    from callward.checks.parse import Malformed, parse_arguments

    try:
        return None if text is None else parse_arguments(os.fsencode(text))
    except Malformed as malformed:
        cause = malformed.problem.rule.replace("_", " ")
        raise typer.BadParameter(f"It must be one JSON object ({cause}).", param_hint="--attributes") from None


def _report(outcome: Outcome) -> str:
    has_value = outcome.has_result and outcome.value is not None
    lines = {
        "status": f"{outcome.status} ({outcome.reason})" if outcome.reason else outcome.status,
        "next step": None if outcome.has_result else outcome.next_step,
        "attempts": str(outcome.attempts),
        "operation": outcome.operation_id,
        "for user": outcome.for_user,
        "for model": outcome.for_model,
        "value": json.dumps(outcome.value, ensure_ascii=False) if has_value else None,
    }
    return "\n".join(f"{label:<11}{visible(text)}" for label, text in lines.items() if text)


def _ways_out(outcome: Outcome, where: tuple[str, str]) -> list[str]:
    """The whole commands by which a person ends a wait or a doubt."""

    def command(*words: str) -> str:
        return "  " + shlex.join(["callward", *words, *where])

    operation = outcome.operation_id or ""
    if outcome.status == Status.AWAITING_APPROVAL:
        approve, deny = command("approve", operation), command("deny", operation)
        return ["", "To allow it once, run this, then make the same call again:", approve, "To decline:", deny]
    if outcome.detail == Detail.KEY_IN_DOUBT:
        return ["", "To find the write that is still unsettled:", command("pending")]
    if outcome.detail == Detail.STILL_RUNNING:
        return ["", "Make the same call again to wait for its outcome. It is not sent twice."]
    if outcome.status == Status.UNKNOWN and operation:
        applied, not_applied = (command("resolve", operation, way) for way in ("--applied", "--not-applied"))
        return ["", "Look at the receiver's own record. If it took effect:", applied, "If it did not:", not_applied]
    return []
