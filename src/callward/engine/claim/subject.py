"""What a write is about, such as the order, the recipient or the file."""

from typing import TypeAlias

from callward.checks.canonical import canonical
from callward.checks.roles import Leaf, Role, leaves
from callward.checks.words import whole
from callward.engine.hashing import digest
from callward.engine.operations.finds import SHAPE
from callward.engine.tool import Tool

Subject: TypeAlias = dict[str, list[str]]
"""For each of its parts, its values. All are keyed hashes."""


def read_roles(tool: Tool, values: dict[str, object]) -> list[Leaf]:
    """The arguments' leaves. What the contract declares, and the schema's choices, overrule what is inferred."""
    declared = tool.contract.subject or tool.contract.key
    choices = tool.arguments.choices if tool.arguments else ()
    found = []
    for leaf in leaves(values):
        argument = leaf.path if leaf.path in values else leaf.path.partition(".")[0]
        if argument in declared:
            leaf = leaf._replace(role=Role.SUBJECT)
        elif leaf.role is Role.SUBJECT and (declared or argument in choices):
            leaf = leaf._replace(role=Role.OTHER)
        found.append(leaf)
    return found


def path_hash(secret: bytes, path: str) -> str:
    return digest(secret, path, 4)


def value_hashes(secret: bytes, leaf: Leaf) -> list[str]:
    """Without regard to case, surrounding space or order."""
    return sorted({digest(secret, whole(value), 8) for value in leaf.values})


def subject_of(secret: bytes, found: list[Leaf]) -> Subject:
    return {path_hash(secret, leaf.path): value_hashes(secret, leaf) for leaf in found if leaf.role is Role.SUBJECT}


def is_same(one: Subject, other: Subject) -> bool:
    """Every part that both have must match, and lists match if they overlap. With nothing to go on, it is the same."""
    return all(not set(values).isdisjoint(other[part]) for part, values in one.items() if part in other)


def subject_hash(secret: bytes, subject: Subject) -> str:
    """Two subjects of one shape can be the same only if this is equal, so a search need not read the others."""
    single = {part: values[0] for part, values in subject.items() if len(values) == 1}
    shape = {part: part in single for part in subject}
    return digest(secret, canonical(shape), SHAPE // 2) + digest(secret, canonical(single), 8)


def gist(secret: bytes, found: list[Leaf]) -> str | None:
    """Equal for two writes that differ only in wording. None with no amount, since the text is then the request."""
    if not any(leaf.role is Role.AMOUNT for leaf in found):
        return None
    kept = {
        leaf.path: value_hashes(secret, leaf) if leaf.role is Role.SUBJECT else list(leaf.values)
        for leaf in found
        if leaf.role not in (Role.TEXT, Role.MINTED)
    }
    return digest(secret, canonical(kept))
