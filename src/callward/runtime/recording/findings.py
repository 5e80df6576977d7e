"""What an observed call adds to the report. It holds names and reasons, and never a value."""

from typing import Any, NamedTuple

from callward.checks.roles import Role
from callward.engine.call import Call
from callward.engine.claim.subject import read_roles
from callward.outcome.outcome import Outcome
from callward.runtime.recording.verdicts import Verdict


class Kind(NamedTuple):
    """Observed calls that are counted together."""

    tool: str
    writes: bool
    has_contract: bool
    settles_doubt: bool
    """Its contract has a way to."""
    real: Verdict
    would_have: Verdict | None
    repeats: str | None
    """`done` or `unknown`, if the same write had gone before and stood so."""
    subject: tuple[str, ...]
    """For a repeat with no key, the arguments that could be one."""

    @classmethod
    def of(cls, call: Call, outcome: Outcome) -> "Kind":
        contract, subject = call.contract, tuple[str, ...]()
        if call.repeats and not contract.key:
            about = {leaf.path for leaf in read_roles(call.tool, call.args) if leaf.role is Role.SUBJECT}
            subject = tuple(sorted(about.intersection(call.field_names())))
        settles = bool(contract.status or contract.idempotency_window or contract.effect == "idempotent")
        verdicts = Verdict.of(outcome), Verdict.of(outcome.would_have) if outcome.would_have else None
        return cls(call.name, outcome.write, call.tool.has_contract, settles, *verdicts, call.repeats, subject)

    @classmethod
    def read(cls, stored: list[Any]) -> "Kind":
        tool, writes, has_contract, settles, real, would_have, repeats, subject = stored
        verdicts = Verdict(*real), would_have and Verdict(*would_have)
        return cls(tool, writes, has_contract, settles, *verdicts, repeats, tuple(subject))


class Example(NamedTuple):
    """One observed call."""

    at: float
    caller: str
    tenant: str | None
    conversation: str
    """The caller's id, for a call in no conversation."""
    operation_id: str | None
    event: str | None
    """Its name among the recordings, if it was recorded."""
