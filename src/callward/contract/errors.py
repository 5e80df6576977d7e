"""The exceptions that users raise or catch."""

from callward.outcome.terms import FAILURES, Reason


class ContractError(ValueError):
    """A mistake in a contract or its file. The message says where it is and what to do."""

    tool: str | None = None
    """The tool whose contract holds the mistake, if that is known."""
    path: tuple[str | int, ...] = ()
    """The keys that lead to the mistake within that contract."""
    line: int | None = None
    """Its line in a contract file."""


class JournalError(Exception):
    """The journal could not be opened, read or written."""


class DecisionError(Exception):
    """A person's decision names no operation, or came twice or too late. Nothing was changed."""


class ToolError(Exception):
    """A tool's own report that it failed, and changed nothing. The model sees the message, redacted."""

    def __init__(self, message: str, reason: str = "tool_error", *, retry_after: float | str | None = None) -> None:
        """`retry_after` is seconds, or the text of a `Retry-After` header."""
        if reason not in FAILURES:
            raise ValueError(f"The reason {reason!r} is none of {', '.join(sorted(FAILURES))}.")
        super().__init__(message)
        self.reason = Reason(reason)
        self.retry_after = retry_after
