"""A row's `expect`, which turns a file of calls into a regression table."""

from typing import Any, TypeAlias

from callward.outcome.display import quoted
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep

Expectation: TypeAlias = dict[str, str | None]

_REASONS = (
    "unknown_tool",
    "format",
    "schema",
    "permission",
    "rule",
    "unverified",
    "unsourced",
    "limit",
    "altered",
    "duplicate",
    "loop",
)
_CHOICES = {
    "status": ("draft", "refused"),
    "reason": _REASONS,
    "stage": ("tool", "format", "schema", "permission", "sources", "rules", "limits"),
    "detail": tuple(map(str, Detail)),
    "next_step": tuple(map(str, NextStep)),
}
_OF_A_PROBLEM = ("field", "rule")


def read_expectation(given: Any) -> Expectation:
    """One word, or an object. A typing mistake must not pass as a met expectation."""
    if given == "approval":
        return {"next_step": NextStep.AWAIT_APPROVAL}
    if isinstance(given, str):
        for key in ("status", "reason", "stage"):
            if given in _CHOICES[key]:
                return {key: given}
        raise ValueError(
            f'The row\'s "expect" is {quoted(given)}, which is none of draft, approval, refused, {", ".join(_REASONS)}.'
        )
    if not isinstance(given, dict) or not given:
        raise ValueError('The row\'s "expect" is neither a word, such as "draft", nor an object with a key.')
    for key, value in given.items():
        if key not in _CHOICES and key not in _OF_A_PROBLEM:
            raise ValueError(
                f'An "expect" has no {quoted(key)}. Its keys are {", ".join([*_CHOICES, *_OF_A_PROBLEM])}.'
            )
        if value is not None and not isinstance(value, str):
            raise ValueError(f"The expected {key} must be text.")
        if value is not None and value not in _CHOICES.get(key, (value,)):
            raise ValueError(f"The expected {key} is {quoted(value)}, which is none of {', '.join(_CHOICES[key])}.")
    return given


def is_met(expectation: Expectation, outcome: Outcome) -> bool:
    """`field` and `rule` must both hold of one problem."""
    if any(getattr(outcome, key) != value for key, value in expectation.items() if key in _CHOICES):
        return False
    wanted = [(key, expectation[key]) for key in _OF_A_PROBLEM if key in expectation]
    if not outcome.problems:
        return all(value is None for _, value in wanted)
    return any(all(getattr(problem, key) == value for key, value in wanted) for problem in outcome.problems)
