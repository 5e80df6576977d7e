"""The keyed hashes by which writes are compared. They are stored, so their values must never change."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from callward.checks.canonical import canonical
from callward.contract.caller import Caller
from callward.contract.model import Contract

PROSE = ""
_MOST_NESTED_FIELDS = 32
_OUTLINE_DEPTH = 3
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


@dataclass(slots=True)
class Identity:
    caller_hash: str
    """Guard, tenant and caller."""
    caller_tool_hash: str
    """Those and the tool."""
    conversation_hash: str
    """Those, the tool and the conversation."""
    args_hash: str
    """Those, the tool and the arguments."""
    repeat_hash: str
    """All of these: it is the same for an identical call in the same conversation."""
    receipt: str
    """`repeat_hash`, followed by a hash of the call id if there is one."""
    outline: dict[str, str]
    key: str | None
    undoes: list[str]


def digest(secret: bytes, text: str, size: int = 16) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), key=secret, digest_size=size).hexdigest()


def identify(
    secret: bytes,
    guard: str,
    contract: Contract,
    undone: Collection[Contract],
    caller: Caller,
    args: dict[str, Any],
    call_id: str | None,
) -> Identity:
    where = _place_hashes(secret, guard, caller.tenant, caller.id, contract.name, caller.conversation)
    _, caller_tool_hash, conversation_hash = where
    args_hash = digest(secret, caller_tool_hash + canonical(args))
    repeat_hash = digest(secret, conversation_hash + args_hash)
    receipt = repeat_hash + digest(secret, call_id, 8) if call_id and not call_id.isspace() else repeat_hash
    key = _business_key(secret, guard, caller, contract, args) if contract.key and contract.effect == "write" else None
    undoes = [held for one in undone if (held := _business_key(secret, guard, caller, one, args))] if undone else []
    return Identity(*where, args_hash, repeat_hash, receipt, _outline(secret, args, "", _OUTLINE_DEPTH), key, undoes)


def is_reworded(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Whether two outlines differ only in prose, or in which optional fields are given."""
    return all(PROSE in (mark, other[path]) or mark == other[path] for path, mark in one.items() if path in other)


@lru_cache(maxsize=1024)
def _place_hashes(
    secret: bytes, guard: str, tenant: str | None, caller: str, tool: str, conversation: str | None
) -> tuple[str, str, str]:
    caller_tool_hash = digest(secret, json.dumps([guard, tenant, caller, tool]))
    conversation_hash = digest(secret, caller_tool_hash + json.dumps(conversation))
    return digest(secret, json.dumps([guard, tenant, caller])), caller_tool_hash, conversation_hash


def _business_key(secret: bytes, guard: str, caller: Caller, contract: Contract, args: dict[str, Any]) -> str | None:
    values = [args.get(name) for name in contract.key]
    if all(value is None for value in values):
        return None
    return digest(secret, json.dumps([guard, caller.tenant, contract.name]) + canonical(values))


def _outline(secret: bytes, fields: dict[str, Any], prefix: str, depth: int) -> dict[str, str]:
    """A mark for each field that ignores its prose, so that rewording can be seen without keeping any value."""
    marks: dict[str, str] = {}
    for name, value in fields.items():
        path = digest(secret, prefix + name, 6)
        if isinstance(value, dict) and depth > 1 and len(value) <= _MOST_NESTED_FIELDS:
            marks |= _outline(secret, value, path, depth - 1)
        elif isinstance(value, str) and " " in value:
            marks[path] = PROSE
        elif value is not None:
            text = canonical(value)
            if " " in text:
                text = _STRING.sub(lambda string: '" "' if " " in string[0] else string[0], text)
            marks[path] = digest(secret, text, 6)
    return marks
