"""The fixed vocabulary of outcomes."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

Text: TypeAlias = str | Mapping[str, str]
"""An author's words: one text, or one for each locale."""


class Status(StrEnum):
    DRAFT = "draft"
    REFUSED = "refused"
    AWAITING_APPROVAL = "awaiting_approval"
    DONE = "done"
    FALLBACK = "fallback"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Reason(StrEnum):
    # Why a call was refused.
    UNKNOWN_TOOL = "unknown_tool"
    FORMAT = "format"
    SCHEMA = "schema"
    PERMISSION = "permission"
    RULE = "rule"
    UNVERIFIED = "unverified"
    ALTERED = "altered"
    DENIED = "denied"
    DUPLICATE = "duplicate"
    LOOP = "loop"
    LIMIT = "limit"
    UNSOURCED = "unsourced"
    FROZEN = "frozen"
    # Why a call that was let through gave no verified result.
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    UNAVAILABLE = "unavailable"
    RATE_LIMITED = "rate_limited"
    INVALID = "invalid"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    BUSINESS_RULE = "business_rule"
    BAD_REPLY = "bad_reply"
    CONTRACT = "contract"
    TOOL_ERROR = "tool_error"


TRANSIENT = frozenset({Reason.TIMEOUT, Reason.CONNECTION, Reason.UNAVAILABLE, Reason.RATE_LIMITED})
ABOUT_ACCESS = frozenset({Reason.UNAUTHENTICATED, Reason.FORBIDDEN})
FAILURES = frozenset(list(Reason)[list(Reason).index(Reason.TIMEOUT) :])


class NextStep(StrEnum):
    NONE = "none"
    FIX_CALL = "fix_call"
    ASK_USER = "ask_user"
    AWAIT_APPROVAL = "await_approval"
    TRY_LATER = "try_later"
    VERIFY = "verify"
    CONTACT_OPERATOR = "contact_operator"
    STOP = "stop"


class Detail(StrEnum):
    """What sets an outcome apart from others of its status and reason."""

    # Why a call awaits approval.
    REQUIRED = "required"  # the contract asks for it
    REPEAT = "repeat"  # the same write was already done
    REWORDED = "reworded"  # a write about the same subject is unsettled or unanswered
    AFTER_ERROR = "after_error"  # the same write reported an error, perhaps after committing
    AFTER_PAUSE = "after_pause"  # the same write was begun, and paused part of the way through
    CHANGED = "changed"  # a refused request was changed, and we cannot tell by whom
    RELATED = "related"  # a write about the same subject awaits approval
    AFTER_DENIAL = "after_denial"  # a write about the same subject was denied
    OVER_LIMIT = "over_limit"  # it would pass a limit that a person may lift
    UNSOURCED = "unsourced"  # only the user could have given a value, and their words are not known
    RUNAWAY = "runaway"  # the model is going round in circles; also why a call is refused as `loop`
    # How a write is known to be done, when there is no reply to give.
    CONFIRMED_BY_PERSON = "confirmed_by_person"
    NO_RESULT = "no_result"  # a status check gave none, or it is no longer kept
    # Why nothing was sent.
    BREAKER_OPEN = "breaker_open"
    NO_JOURNAL = "no_journal"  # so an earlier try of the same write cannot be ruled out
    BROKEN_SCHEMA = "broken_schema"  # the tool's own schema is unusable: not the model's fault
    # What is known of a write that did not end in `done`.
    TOOL_SAYS_FAILED = "tool_says_failed"  # only the tool's unclassified word says that nothing changed
    PARTIAL = "partial"  # part of it is known to have taken effect
    ACCEPTED = "accepted"  # the receiver answered 202, and has yet to confirm it
    STILL_RUNNING = "still_running"
    KEY_IN_DOUBT = "key_in_doubt"  # another call's write with this business key is open; this one was not sent


class Problem(NamedTuple):
    """One field that broke one rule. It never holds a value from the call or the reply."""

    field: str | None
    """A path such as `items[2].sku`; None for the call as a whole."""
    rule: str
    """A schema keyword, the cause of a format error, or the name of a contract's rule."""
    expected: Any = None
    """What the schema or the limit asks for, such as the minimum or the allowed values."""
    respell: bool = False
    """The model can cure it without changing what the user asked for."""
    message: Text | None = None
    schema_path: str | None = None
