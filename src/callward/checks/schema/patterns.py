"""Regular expressions as schemas really spell them, and the bounds on their cost."""

import re
from itertools import accumulate
from typing import Any, Final

import jsonschema_rs

from callward.checks.paths import Path
from callward.checks.schema.dialect import subschemas

LINEAR: Final = jsonschema_rs.RegexOptions()
BACKTRACKING: Final = jsonschema_rs.FancyRegexOptions(backtrack_limit=1_000_000)
LONGEST_RESCANNED: Final = 10_000

_TOKEN = re.compile(r"\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+,?\d*\}|\{,\d+\}|[{}]", re.DOTALL)
_IN_CLASS = re.compile(r"\\[wdsWDS]-|-\\[wdsWDS]|\\.", re.DOTALL)
_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?<?[=!]|\{\d+,\d*\}|.", re.DOTALL)
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_BACKTRACKS = frozenset({*_LOOKAROUNDS, *(f"\\{name}" for name in "123456789k")})
_LONG_REPEAT = re.compile(r"[*+]|\{\d+,(\d{4,})?\}")


def strict_spelling(pattern: str) -> str:
    """Spells out what JavaScript and Python let pass, such as `[\\w-.]`, a bare brace, `{,3}` and `\\Z`."""
    return _TOKEN.sub(_strict_token, pattern)


def bound_rescans(schema: dict[str, Any]) -> bool:
    """Limits the length of text under each pattern that may read it again from every position.

    No step limit catches that. True if all text must be limited instead: a `maxLength` does not reach keys, and
    under `not` or `if` it would let a long text through.
    """
    parts = [(pointer.split("/"), part) for pointer, part in subschemas(schema)]
    negated = [part for steps, part in parts if "not" in steps or "if" in steps]
    costly = [part for _, part in parts if _rescans(part.get("pattern"))]
    for part in costly:
        part["maxLength"] = min(part.get("maxLength", LONGEST_RESCANNED), LONGEST_RESCANNED)
    keys = [key for _, part in parts if isinstance(named := part.get("patternProperties"), dict) for key in named]
    return any(map(_rescans, keys)) or (bool(costly) and any("$ref" in part or part in costly for part in negated))


def overlong(value: Any, path: Path = ()) -> Path | None:
    """The place of the first text that is too long to rescan, or of the object that has such a key."""
    if isinstance(value, str):
        return path if len(value) > LONGEST_RESCANNED else None
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        if overlong(key) is not None:
            return path
        if (place := overlong(member, (*path, key))) is not None:
            return place
    return None


def _rescans(pattern: object) -> bool:
    """It backtracks, and has two open-ended repeats. Having no `^` counts as one, since each position is tried."""
    pieces = _PIECE.findall(pattern) if isinstance(pattern, str) else []
    depths = list(accumulate((piece[0] == "(") - (piece == ")") for piece in pieces))
    is_anchored = pieces[:1] == ["^"] and ("|", 0) not in zip(pieces, depths, strict=True)
    runs, start = [], int(is_anchored)
    # A lookaround straight after the `^` runs only once, so it is judged by itself.
    while is_anchored and start < len(pieces) and pieces[start] in _LOOKAROUNDS and 0 in depths[start:]:
        end = depths.index(0, start)
        runs.append(pieces[start + 1 : end])
        start = end + 1
    return any(
        not _BACKTRACKS.isdisjoint(run) and sum(bool(_LONG_REPEAT.fullmatch(piece)) for piece in run) > is_anchored
        for run in (*runs, pieces[start:])
    )


def _strict_token(found: re.Match[str]) -> str:
    token = found[0]
    if token.startswith("["):
        return _IN_CLASS.sub(lambda part: part[0].replace("-", "\\-") if len(part[0]) == 3 else part[0], token)
    if token.startswith("{,"):
        return "{0" + token[1:]
    return {"{": "\\{", "}": "\\}", "\\Z": "$"}.get(token, token)
