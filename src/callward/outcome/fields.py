"""What is really known about one call, as data."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any

from callward.outcome.terms import Detail, NextStep, Problem, Reason, Status, Text


@dataclass(frozen=True, repr=False)
class OutcomeFields:
    """All that an `Outcome` holds."""

    status: Status
    tool: str
    locale: str = "en"
    reason: Reason | None = None
    next_step: NextStep = NextStep.NONE
    problems: tuple[Problem, ...] = ()
    _: KW_ONLY
    value: Any = None
    """The reply, as JSON data. Only `done` and `fallback` have one."""
    attempts: int = 0
    """How many times this call was sent."""
    operation_id: str | None = None
    replayed: bool = False
    as_of: datetime | None = None
    source: str | None = None
    """Where a fallback came from: a tool's name, or `cache`."""
    normalized: tuple[tuple[str, str], ...] = ()
    """Each field that a normaliser changed, with that normaliser's name."""
    retry_after: float | None = None
    verified: bool = False
    """The contract has reply checks, and the value passed them."""
    write: bool = False
    """The tool's effect is `write` or `idempotent`."""
    stage: str | None = None
    """The check that refused: `tool`, `format`, `schema`, `permission`, `sources`, `rules` or `limits`."""
    detail: Detail | None = None
    cause: Reason | None = None
    """The failure behind a `loop` or `unverified` refusal."""
    report: str | None = None
    """The tool's own error text, redacted and shortened; or the note of the person who denied the call."""
    note: Text | None = None
    """The author's words: a fallback's `partial` note, or the `manual` text of a failure."""
    suggestions: tuple[str, ...] = ()
    """For an unknown tool, like-named tools that the caller can see."""
