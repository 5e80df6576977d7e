"""What a reply shows beyond its schema: an error in disguise, another record, or a broken contract."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from callward.checks.schema.normalize import number_in
from callward.outcome.terms import Problem

_ABSENT: Any = object()

_ERROR_KEYS = ("error", "errors", "error_message")
_FLAG_KEYS = ("ok", "success", "is_success", "succeeded")
_TEXT_KEYS = (*_ERROR_KEYS, "message", "msg", "error_description", "description", "detail", "details", "reason")
# A reply with any other key is a record that happens to speak of an error, such as a failed job.
_ENVELOPE_KEYS = frozenset(
    {*_FLAG_KEYS, *_TEXT_KEYS, "status", "code", "error_code", "error_type", "error_uri", "type", "title", "instance"}
    | {"status_code", "request_id", "trace_id", "correlation_id", "timestamp", "path", "hint", "stack", "stack_trace"}
    | {"traceback", "documentation_url", "retryable", "retry_after", "jsonrpc", "extensions", "meta", "warning"}
    | {"warnings", "response_metadata", "needed", "provided"}
)
_PAYLOAD_KEYS = frozenset({"data", "result", "results"})
_NO_ERROR = frozenset({"", "0", "ok", "none", "null", "false", "success", "no error"})
_LONGEST_TEXT = 4000


def _spellings(name: str) -> tuple[str, str, str]:
    pascal = name.title().replace("_", "")
    return name, pascal, name[0] + pascal[1:]


_SNAKE_CASE = {spelling: name for name in _ENVELOPE_KEYS | _PAYLOAD_KEYS for spelling in _spellings(name)}
_SIGNS = frozenset(spelling for name in (*_ERROR_KEYS, *_FLAG_KEYS, "status") for spelling in _spellings(name))


def error_envelope(data: Any) -> str | None:
    """The error's text, if the reply reports a failure and holds nothing else."""
    if type(data) is not dict or _SIGNS.isdisjoint(data):
        return None
    for key, value in data.items():
        name = _SNAKE_CASE.get(key)
        if not (_is_empty(value) if name in _PAYLOAD_KEYS else name or (key == "id" and "jsonrpc" in data)):
            return None
    data = _in_snake_case(data)
    flags = [data.get(key) for key in _FLAG_KEYS]
    if any(flag is True for flag in flags):
        return None
    says_no = any(flag is False or flag == "false" for flag in flags)
    has_error = any(_reports_error(data.get(key)) for key in _ERROR_KEYS)
    if not (says_no or has_error or (data.get("status") in ("error", "Error", "ERROR") and _text(data, 0))):
        return None
    return _text(data, 0)[:_LONGEST_TEXT] or "The reply reports a failure, and gives no reason."


def _in_snake_case(record: dict[str, Any]) -> dict[str, Any]:
    return {_SNAKE_CASE.get(key, key): value for key, value in record.items()}


def _is_empty(value: Any) -> bool:
    # GraphQL answers a failed operation with {"data": {"itsName": null}}.
    return value is None or value == [] or (type(value) is dict and all(part is None for part in value.values()))


def _reports_error(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in _NO_ERROR
    if type(value) is dict and _in_snake_case(value).get("code") in (0, "0"):
        return False
    # A number under these keys is as likely a count or a measure.
    return bool(value) and type(value) not in (int, float)


def _text(value: Any, depth: int) -> str:
    if isinstance(value, str):
        return value.strip()
    parts: list[Any] = []
    if type(value) is dict:
        parts = list(map(_in_snake_case(value).get, _TEXT_KEYS))
        if not any(parts):
            parts = [f"{key} {_text(part, depth + 1)}" for key, part in value.items() if depth in (1, 2) and part]
    elif type(value) is list and depth < 4:
        parts = value
    return "; ".join(filter(None, (_text(part, depth + 1) for part in parts[:10]))) if depth < 5 else ""


def mismatch(match: Mapping[str, str], args: Mapping[str, Any], data: Any) -> Problem | None:
    """The first reply field that differs from its argument. An argument that was not given is skipped."""
    for field, argument in match.items():
        asked = _at(args, argument)
        if asked is not _ABSENT and asked is not None and not _same(asked, _at(data, field)):
            return Problem(field, "match")
    return None


def _at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.replace("[", ".").replace("]", "").removeprefix(".").split("."):
        if isinstance(value, dict):
            value = value.get(step, _ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return value


def _same(a: Any, b: Any) -> bool:
    """JSON equality, in which True is not 1; or another spelling of the same number, moment or UUID."""
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(_same(one, b[key]) for key, one in a.items())
    if isinstance(a, list):
        return isinstance(b, list) and len(a) == len(b) and all(map(_same, a, b))
    if a == b:
        return isinstance(a, bool) == isinstance(b, bool)
    if isinstance(a, str) and isinstance(b, str):
        return _meaning(a) == _meaning(b)
    # A Decimal comes back as text, and an id from a URL as a number.
    text, number = (a, b) if isinstance(a, str) else (b, a)
    return isinstance(text, str) and type(number) in (int, float) and number_in(text) == number


def _meaning(text: str) -> object:
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:]*(\.\d{1,6}0*)?(?![\d.:])", text):
            return datetime.fromisoformat(text)
    return text.lower() if re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) else text


_NOUN = r"(?:field|param(?:eter)?|arg(?:ument)?|property|key|attribute|input|value)s?"
_NAME = r"""[\['"`]{0,3}(?P<name>[\w.-]{0,80}\w)[\]'"`]{0,3}"""
# The complaint must end there: "amount is required to be positive" and "missing order_id 7" say something else.
_END = r"""(?=\s*(?:$|[;,)\]}"'\n]|[.!](?!\w)|\[type|(?:in|from) (?:the )?(?:request|body|query|payload|input)))"""
# It must also start there: in "approval for amount is required" and "customer email is missing", it does not.
_START = rf"""(?:^|[:;,.(\[{{"'\n]|\b{_NOUN})\s*(?:(?:the|an?)\s+)?(?<![\w.-])"""
_LACKING = r"required|missing|mandatory|not provided|not specified"
_COMPLAINTS = (
    rf"{_START}{_NAME}(?:\s+{_NOUN})?:?\s+(?:(?:is|was|are)\s+)?(?:an?\s+)?(?:{_LACKING})(?:\s+{_NOUN})?{_END}",
    rf"{_START}{_NAME}(?:\s+{_NOUN})?\s+must be (?:provided|specified|present){_END}",
    rf"{_START}missing(?:\s+(?:\d+|an?|the|required|mandatory|positional|keyword-only|query|body|value for))*"
    rf"(?:\s+{_NOUN}(?:\(s\))?)?:?\s+{_NAME}(?:\s+{_NOUN})?{_END}",
    rf"(?:missing \d+ required [\w-]+ arguments?:|must have required property|missing required {_NOUN}:?)\s+{_NAME}",
    rf"required\s+(?:request\s+)?{_NOUN}\s+{_NAME}\s+(?:is\s+|was\s+)?(?:missing|not (?:present|provided))",
    rf"""{_START}{_NAME}["']?:?\s+[\["']*(?:this\s+)?field\s+(?:is\s+)?required""",
    r"""(?P<name>\w+)["']\s*\],\s*["']msg["']:\s*["']field required""",
    rf"{_START}{_NAME}\s+(?:alanı\s+|parametresi\s+)?(?:zorunlu(?:dur)?|gerekli(?:dir)?|eksik){_END}",
)
_BLANKS = re.compile(r"\s{2,}")
_HINTS = ("requir", "missing", "mandatory", "provided", "specified", "present", "zorunlu", "gerekli", "eksik")


def complains_of_sent_field(text: str, args: Mapping[str, Any]) -> str | None:
    """The argument that `text` calls missing, although it was sent with a value."""
    text = _BLANKS.sub(lambda blank: "\n" if "\n" in blank[0] else " ", text[:_LONGEST_TEXT])
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS):
        return None
    sent = {_plain(name): name for name, value in args.items() if _has_value(value)}
    for name in _names_called_missing(text):
        if (field := sent.get(_plain(name))) is not None:
            return field
        if "." in name and _has_value(_at(args, name)):
            return name
    return None


def _names_called_missing(text: str) -> Iterator[str]:
    for complaint in _COMPLAINTS:
        for found in re.finditer(complaint, text, re.IGNORECASE):
            yield found["name"].removeprefix("body.").removeprefix("query.")


def _plain(name: str) -> str:
    # A receiver that wants `orderId` when the contract sends `order_id` is the usual cause.
    return name.replace("_", "").replace("-", "").lower()


def _has_value(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip())
    return value is not _ABSENT and value not in (None, [], {})
