"""Regular expressions as schemas really spell them, and the bounds on their cost."""

import re
from typing import Any, Final

import jsonschema_rs

LINEAR: Final = jsonschema_rs.RegexOptions()
BACKTRACKING: Final = jsonschema_rs.FancyRegexOptions(backtrack_limit=1_000_000)
LONGEST_RESCANNED: Final = 10_000

_TOKEN = re.compile(r"\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+,?\d*\}|\{,\d+\}|[{}]", re.DOTALL)
_IN_CLASS = re.compile(r"\\[wdsWDS]-|-\\[wdsWDS]|\\.", re.DOTALL)
_OPEN_LOOKAROUND = re.compile(r"\(\?<?[=!][^)]*[*+]")


def strict_spelling(pattern: str) -> str:
    """Spells out what JavaScript and Python let pass, such as `[\\w-.]`, a bare brace, `{,3}` and `\\Z`."""
    return _TOKEN.sub(_strict_token, pattern)


def bound_rescans(part: dict[str, Any]) -> None:
    """An unanchored `(?=.*x)` reads the rest of the text from every position, which no step limit catches."""
    pattern, longest = part.get("pattern"), part.get("maxLength", LONGEST_RESCANNED)
    if isinstance(pattern, str) and not pattern.startswith("^") and _OPEN_LOOKAROUND.search(pattern):
        part["maxLength"] = min(longest, LONGEST_RESCANNED)


def _strict_token(found: re.Match[str]) -> str:
    token = found[0]
    if token.startswith("["):
        return _IN_CLASS.sub(lambda part: part[0].replace("-", "\\-") if len(part[0]) == 3 else part[0], token)
    if token.startswith("{,"):
        return "{0" + token[1:]
    return {"{": "\\{", "}": "\\}", "\\Z": "$"}.get(token, token)
