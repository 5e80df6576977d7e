"""What a reply shows beyond its schema: another record, or a broken contract."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from callward.checks.schema.normalize import number_in
from callward.outcome.terms import Problem

_ABSENT: Any = object()
_LONGEST_TEXT = 4000


def mismatch(match: Mapping[str, str], args: Mapping[str, Any], data: Any) -> Problem | None:
    """The first reply field that differs from its argument. An argument that was not given is skipped."""
    for field, argument in match.items():
        asked = _at(args, argument)
        if asked is not _ABSENT and asked is not None and not _same(asked, _at(data, field)):
            return Problem(field, "match")
    return None


def can_mismatch(match: Mapping[str, str], args: Mapping[str, Any]) -> bool:
    """Whether any argument that `match` names was given."""
    return mismatch(match, args, None) is not None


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
