"""What is really known about one call."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from callward.outcome import wording
from callward.outcome.terms import Detail, NextStep, Problem, Reason, Status, Text


@dataclass(frozen=True)
class Outcome:
    status: Status
    tool: str
    locale: str = field(default="en", repr=False)
    reason: Reason | None = None
    next_step: NextStep = NextStep.NONE
    problems: tuple[Problem, ...] = ()
    value: Any = field(default=None, repr=False)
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
    verified: bool = field(default=False, repr=False)
    """The contract has reply checks, and the value passed them."""
    write: bool = field(default=False, repr=False)
    """The tool's effect is `write` or `idempotent`."""
    stage: str | None = field(default=None, repr=False)
    """The check that refused: `tool`, `format`, `schema`, `permission` or `rules`."""
    detail: Detail | None = None
    cause: Reason | None = None
    """The failure behind a `loop` or `unverified` refusal."""
    report: str | None = field(default=None, repr=False)
    """The tool's own error text, redacted and shortened."""
    note: Text | None = field(default=None, repr=False)
    """The author's words: a fallback's `partial` note, or the `manual` text of a failure."""
    suggestions: tuple[str, ...] = field(default=(), repr=False)
    """For an unknown tool, like-named tools that the caller can see."""

    @cached_property
    def for_model(self) -> str:
        return wording.for_model(self)

    @cached_property
    def for_user(self) -> str:
        return wording.for_user(self)
