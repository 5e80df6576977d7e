"""What is really known about one call."""

import json
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any

from callward.outcome import wording
from callward.outcome.terms import Detail, NextStep, Problem, Reason, Status, Text

_to_json = json.JSONEncoder(ensure_ascii=False).encode
_WITH_RESULT = frozenset({Status.DONE, Status.FALLBACK})
_IN_REPR = (
    "status",
    "tool",
    "reason",
    "detail",
    "cause",
    "next_step",
    "attempts",
    "operation_id",
    "replayed",
    "source",
)


@dataclass(frozen=True, repr=False)
class Outcome:
    """The answer to every guarded call: its status, why, and the one thing to do next."""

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
    """The check that refused: `tool`, `format`, `schema`, `permission` or `rules`."""
    detail: Detail | None = None
    cause: Reason | None = None
    """The failure behind a `loop` or `unverified` refusal."""
    report: str | None = None
    """The tool's own error text, redacted and shortened."""
    note: Text | None = None
    """The author's words: a fallback's `partial` note, or the `manual` text of a failure."""
    suggestions: tuple[str, ...] = ()
    """For an unknown tool, like-named tools that the caller can see."""

    def __repr__(self) -> str:
        """It ends up in logs, so it has no value, and no name of a tool or field that a model may have made up."""
        shown = {name: getattr(self, name) for name in _IN_REPR}
        shown["rules"] = [problem.rule for problem in self.problems]
        if self.reason is Reason.UNKNOWN_TOOL:
            del shown["tool"]
        if self.next_step is NextStep.NONE:
            del shown["next_step"]
        spelled = (f"{name}={str(one) if isinstance(one, str) else one!r}" for name, one in shown.items() if one)
        return f"Outcome({', '.join(spelled)})"

    @property
    def for_model(self) -> str:
        """What happened, which field broke which rule, and the one next step. Always English."""
        return wording.for_model(self)

    @property
    def for_user(self) -> str:
        """What happened, in plain words in the caller's language."""
        return wording.for_user(self)

    @property
    def has_result(self) -> bool:
        """The status is `done` or `fallback`."""
        return self.status in _WITH_RESULT

    def as_text(self) -> str:
        """What goes back to the model as the tool's result."""
        if not self.has_result or (self.value is None and self.write):
            return self.for_model
        text = self.value if isinstance(self.value, str) else _to_json(self.value)
        if self.status == Status.FALLBACK or self.replayed or self.normalized or self.detail:
            text = f"{self.for_model}\nResult: {text}"
        # A reply may hold half a surrogate pair, which no provider's client can send.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()

    def to_dict(self) -> dict[str, Any]:
        """The outcome as JSON data."""
        return {
            "status": str(self.status),
            "tool": self.tool,
            "reason": self.reason and str(self.reason),
            "next_step": str(self.next_step),
            "stage": self.stage,
            "detail": self.detail and str(self.detail),
            "cause": self.cause and str(self.cause),
            "problems": [{"field": problem.field, "rule": problem.rule} for problem in self.problems],
            "value": self.value,
            "verified": self.verified,
            "attempts": self.attempts,
            "operation_id": self.operation_id,
            "replayed": self.replayed,
            "as_of": self.as_of and self.as_of.isoformat(),
            "source": self.source,
            "normalized": [{"field": name, "rule": rule} for name, rule in self.normalized],
            "retry_after": self.retry_after,
            "for_model": self.for_model,
            "for_user": self.for_user,
        }


_new, _set_fields = object.__new__, Outcome.__dict__["__dict__"].__set__


def outcome_from(fields: dict[str, Any]) -> Outcome:
    """`Outcome(**fields)` at a tenth of the cost. It keeps the dict, and reads what that lacks from the class."""
    outcome = _new(Outcome)
    _set_fields(outcome, fields)
    return outcome
