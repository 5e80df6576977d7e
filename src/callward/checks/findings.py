"""Whether what a status check found is the record of a given write."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from callward.checks.error_bodies import message_in, records_in, tells_of_failure

_FOUND_FLAGS = ("found", "exists", "applied")
_PAGES = ("data", "result", "results", "rows", "records", "hits", "matches")
_COUNTS = ("count", "total", "total_count", "totalCount")
_ABSENT = r"(?i)not[ _-]?found|no such|does not exist|^(?:missing|unknown|absent|none|cancell?ed)$|bulunamad"
_ID_NAME = r"(?:^|_)(?:id|uuid|key|ref|reference|number|path)$|[a-z](?:Id|ID)$"
_ID_VALUE = r"(?=\S*[A-Za-z])(?=\S*[\d@/])\S{2,200}"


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
        or any(answer.get(flag) is False for flag in _FOUND_FLAGS)
        or any(page in answer and not answer[page] for page in _PAGES)
        or (answer.get("items") == [] and not any(map(answer.get, _COUNTS)))
        or any(re.search(_ABSENT, one) for one in words if one != "None")
    )


def names_the_write(answer: Any, operation_id: str, args: Mapping[str, Any], subject: Collection[str]) -> bool:
    """Whether a record holds the operation's id, or its subject. With none declared, that is its identifiers."""
    given = {name: args[name] for name in subject or args if type(args.get(name)) in (str, int) and args[name] != ""}
    # An amount or a currency tells no write from another.
    parts = {name: one for name, one in given.items() if _is_identifier(name, one) or (subject and type(one) is str)}
    texts = [value for value in parts.values() if type(value) is str]
    rows = [row for row in (answer, *answer) if type(row) is list] if type(answer) is list else []
    records = list(records_in(answer))
    return (
        answer == operation_id
        or any(operation_id in fields for fields in (*rows, *map(dict.values, records)))
        or any(text in row for row in rows for text in texts)
        or any(_is_about(record, parts, texts) for record in records)
    )


def _is_identifier(name: str, value: str | int) -> bool:
    return bool(re.search(_ID_NAME, name) or (isinstance(value, str) and re.fullmatch(_ID_VALUE, value)))


def _is_about(record: dict[str, Any], parts: Mapping[str, Any], texts: list[str]) -> bool:
    """The same customer's payment of another invoice is not."""
    same = [str(record[name]) == str(value) for name, value in parts.items() if name in record]
    return all(same) if same else bool(texts) and all(text in record.values() for text in texts)
