"""Whether what a status check found is the record of a given write."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from callward.checks.error_bodies import message_in, records_in, tells_of_failure
from callward.checks.roles import Role, leaves

_FOUND_FLAGS = ("found", "exists")
_PAGES = ("data", "result", "results", "rows", "records", "hits", "matches")
_COUNTS = ("count", "total", "total_count", "totalCount")
_NOT_FOUND = r"(?i)not[ _-]?found|no such|does not exist|bulunamad"
_ABSENT = rf"{_NOT_FOUND}|^(?:missing|unknown|absent|none|cancell?ed)$"


def finds_nothing(answer: Any) -> bool:
    """An error body or an empty page may well repeat the id that it was asked about."""
    if type(answer) is list:
        return all(map(finds_nothing, answer))
    if type(answer) is not dict:
        return not answer
    words = (message_in(answer)[:200], str(answer.get("status")), str(answer.get("state")))
    return (
        not answer
        or tells_of_failure(answer)
        or says_not_found(answer)
        or answer.get("applied") is False
        or any(page in answer and not answer[page] for page in _PAGES)
        or (answer.get("items") == [] and not any(map(answer.get, _COUNTS)))
        or any(re.search(_ABSENT, one) for one in words if one != "None")
    )


def says_not_found(answer: Any) -> bool:
    """Whether a look-up says outright that there is no such thing. A cancelled or failed one does exist."""
    return type(answer) is dict and (
        any(answer.get(flag) is False for flag in _FOUND_FLAGS)
        or any(re.search(_NOT_FOUND, str(answer.get(key))[:200]) for key in ("error", "status", "state"))
    )


def names_the_write(answer: Any, operation_id: str, args: dict[str, Any], subject: Collection[str]) -> bool:
    """Whether a record holds the operation's id, or its subject. With none declared, that is inferred."""
    # An amount tells no write from another, even in a declared subject.
    parts = {
        leaf.path: leaf.values[0]
        for leaf in leaves({name: args[name] for name in subject or args if name in args})
        if len(leaf.values) == 1 and (leaf.role is Role.SUBJECT or (subject and type(leaf.values[0]) is str))
    }
    records = list(records_in(answer))
    if type(answer) is list:  # a database row, or several
        records += ({str(n): field for n, field in enumerate(row)} for row in (answer, *answer) if type(row) is list)
    return answer == operation_id or any(operation_id in one.values() or _is_about(one, parts) for one in records)


def _is_about(record: dict[str, Any], parts: Mapping[str, Any]) -> bool:
    """The same customer's payment of another invoice is not."""
    if same := [str(record[name]) == str(value) for name, value in parts.items() if name in record]:
        return all(same)
    texts = [value for value in parts.values() if type(value) is str]
    return bool(texts) and all(text in record.values() for text in texts)
