"""Reads one row: a call, or in a conversation also the user's words or a wait."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from jiter import from_json

from callward.cli.check import splitting
from callward.cli.check.expectation import Expectation, read_expectation
from callward.contract.caller import Caller
from callward.outcome.display import quoted
from callward.outcome.providers import read_tool_call

_CALLER_TYPES: dict[str, Any] = {
    "id": str,
    "tenant": str,
    "conversation": str,
    "turn": (int, str),
    "locale": str,
    "attributes": dict,
}
_ARGUMENT_KEYS = ("arguments", "input")
_ENVELOPE_KEYS = frozenset({"function", "params"})
_READ_KEYS = frozenset({"name", "type", "method", "caller", "expect", *_ARGUMENT_KEYS, *_ENVELOPE_KEYS})
_CONVERSATION_KEYS = ("conversation", "reply", "user", "wait")
_BEFORE_KEY = re.compile(r"\s*[{,]\s*")
_BEFORE_VALUE = re.compile(r"\s*:\s*")
_LONGEST_WAIT = 1e9


class CallRow(NamedTuple):
    name: str
    arguments: Any
    expectation: Expectation | None
    reply: Any = None
    failed: bool = False
    approved: bool = False


class UserRow(NamedTuple):
    text: str


class WaitRow(NamedTuple):
    seconds: float


class Row(NamedTuple):
    event: CallRow | UserRow | WaitRow
    caller: Caller | None
    conversation: str | None = None


def read_row(line: str, in_conversation: bool) -> Row:
    """Raises ValueError, with the cause, for a line that cannot be used."""
    if len(line) >= splitting.LONGEST_ROW:
        raise ValueError(f"The row is longer than the limit of {splitting.LONGEST_ROW:,} characters.")
    try:
        fields = from_json(line.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except UnicodeEncodeError:
        raise ValueError("The row is not UTF-8 text. Save the file as UTF-8.") from None
    except ValueError:
        # Files that were joined end to end each bring their own byte order mark.
        fields = _read_leniently(line.removeprefix("\ufeff").rstrip())
    if type(fields) is not dict:
        raise ValueError("The row is not a JSON object. Give one call on each line.")
    caller, expect = _caller(fields.get("caller")), fields.get("expect")
    if "name" not in fields and _ENVELOPE_KEYS.isdisjoint(fields) and (event := _between_calls(fields)):
        if not in_conversation:
            raise ValueError("The row is part of a conversation. Add --conversations.")
        if expect is not None:
            raise ValueError('Only a call can have an "expect".')
        return Row(event, caller, _conversation(fields))
    name, arguments, *_ = read_tool_call(fields)
    expectation = None if expect is None else read_expectation(expect)
    if not in_conversation:
        return Row(CallRow(name, arguments, expectation), caller)
    call = CallRow(
        name, arguments, expectation, fields.get("reply"), _flag(fields, "failed"), _flag(fields, "approved")
    )
    return Row(call, caller, _conversation(fields))


def _between_calls(fields: dict[str, Any]) -> UserRow | WaitRow | None:
    if "user" in fields:
        if not isinstance(fields["user"], str):
            raise ValueError('The row\'s "user" must be text: what the user said.')
        return UserRow(fields["user"])
    if "wait" in fields:
        if type(seconds := fields["wait"]) not in (int, float) or not 0 <= seconds <= _LONGEST_WAIT:
            raise ValueError(f'The row\'s "wait" must be a number of seconds, from 0 to {_LONGEST_WAIT:,.0f}.')
        return WaitRow(seconds)
    return None


def _conversation(fields: dict[str, Any]) -> str | None:
    if (name := fields.get("conversation")) is not None and type(name) not in (str, int):
        raise ValueError('The row\'s "conversation" must be text or a whole number.')
    return None if name is None else str(name)


def _flag(fields: dict[str, Any], key: str) -> bool:
    if (flag := fields.get(key)) is not None and type(flag) is not bool:
        raise ValueError(f"The row's {quoted(key)} must be true or false.")
    return bool(flag)


def _read_leniently(line: str) -> Any:
    """A fault inside the arguments is the format check's to judge, so it is given their text as written."""
    try:
        value, end = splitting.step_over(line, len(line) - len(line.lstrip()))
        if end < len(line):
            raise ValueError(f"The row has more text after its JSON, at column {end + 1}. Give one call on each line.")
        return _members(line) if isinstance(value, dict) else value
    except json.JSONDecodeError as error:
        raise ValueError(
            f"The row is not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}."
        ) from None
    except RecursionError:
        raise ValueError("The row is nested too deeply to be read.") from None


def _members(text: str) -> dict[str, Any]:
    """Reads an object that is known to be well formed."""
    fields: dict[str, Any] = {}
    at = 0
    while (before := _BEFORE_KEY.match(text, at)) and text[before.end()] == '"':
        key, at = splitting.step_over(text, before.end())
        colon = _BEFORE_VALUE.match(text, at)
        assert colon
        start = colon.end()
        value, at = splitting.step_over(text, start)
        if key in fields and key in _READ_KEYS:
            raise ValueError(f"The row gives {quoted(key)} twice.")
        written = text[start:at]
        if key in _ARGUMENT_KEYS and isinstance(value, dict):
            value = written
        elif key in _ENVELOPE_KEYS and isinstance(value, dict):
            value = _members(written)
        elif key in _CONVERSATION_KEYS:
            with suppress(ValueError):  # Outside a conversation it is ignored, whatever it holds.
                value = json.loads(written)
        elif key in _READ_KEYS:
            value = _strictly(key, written) if key in ("caller", "expect") else json.loads(written)
        fields[key] = value
    return fields


def _strictly(key: str, written: str) -> Any:
    try:
        return from_json(written.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        raise ValueError(f"The row's {quoted(key)} cannot be read: {str(error).partition(' at line')[0]}.") from None


def _caller(given: Any) -> Caller | None:
    if given is None:
        return None
    if isinstance(given, str):
        given = {"id": given}
    if not isinstance(given, dict):
        raise ValueError('The row\'s "caller" is neither an id nor an object with an "id".')
    if "type" in given and "id" not in given:
        return None  # A provider's own field, which says whether the model or its code made the call.
    for key, value in given.items():
        if key not in _CALLER_TYPES:
            raise ValueError(f"A caller has no {quoted(key)}. Its keys are {', '.join(_CALLER_TYPES)}.")
        if value is not None and not isinstance(value, _CALLER_TYPES[key]):
            raise ValueError(f"The caller's {quoted(key)} must be {'an object' if key == 'attributes' else 'text'}.")
    if not given.get("id"):
        raise ValueError('The row\'s "caller" has no "id".')
    return Caller(**{key: value for key, value in given.items() if value is not None})
