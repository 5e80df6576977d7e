"""A refused write, as the journal remembers it, and whether a later write bends it."""

from collections.abc import Callable
from typing import NamedTuple, NotRequired, TypedDict

from callward.checks.roles import Leaf, Role
from callward.engine.claim.subject import path_hash, value_hashes, values_by_item


class Part(TypedDict):
    """One leaf of the refused arguments."""

    values: list[str]
    is_text: bool
    is_subject: bool
    blamed: bool
    """The refusal was about it, or does not say what it was about."""
    named: list[str]
    """Those of a subject's values that the user gave."""
    by_item: NotRequired[dict[str, list[str]]]
    """In a list, its values by the identifier that stands beside each."""


class Refusal(TypedDict):
    """Paths and values are keyed hashes."""

    turn: str | None
    at: float
    message: str | None
    """The model's message that the call came in."""
    parts: dict[str, Part]
    respell: list[str]
    """The paths whose spelling was at fault."""


class Evidence(NamedTuple):
    """What is known of the later write's values."""

    heard: bool
    """The user's words are known."""
    is_given: Callable[[Leaf], bool]
    """The user gave each of its values."""
    is_sourced: Callable[[Leaf], bool]
    """The contract's `sources` will judge it."""


class Change(NamedTuple):
    field: str | None
    """None for an argument that was dropped, whose name is not kept."""


def is_wording(leaf: Leaf) -> bool:
    return leaf.role in (Role.TEXT, Role.MINTED)


def is_about(refusal: Refusal, secret: bytes, later: list[Leaf]) -> bool:
    """Whether the later write has the refused one's subject."""
    return not _swapped(refusal, secret, {path_hash(secret, leaf.path): leaf for leaf in later})


def change_in(refusal: Refusal, secret: bytes, later: list[Leaf], evidence: Evidence) -> Change | None:
    """What the later write changes, that only the user may."""
    before, after = refusal["parts"], {path_hash(secret, leaf.path): leaf for leaf in later}
    changed = [
        path
        for path in before | after
        if path not in refusal["respell"] and _differs(before.get(path), after.get(path), secret)
    ]
    swapped = _swapped(refusal, secret, after)
    # Lists that overlap are the same subject: some of it may be left out, but the rest must stay as it was.
    if all(_overlaps(before[path], after[path], secret) for path in swapped):
        for path, kept in after.items():
            if path in swapped or path in refusal["respell"]:
                continue
            is_new = swapped and path in changed and _is_new(before.get(path), kept, secret, evidence)
            if is_new or _changes_an_item(before.get(path), kept, later, secret):
                return Change(kept.path)
    if swapped:
        if not all(before[path]["blamed"] for path in swapped):
            return None
        if evidence.heard:
            swapped = [path for path in swapped if _replaces_named(before[path], after[path], secret, evidence)]
        return Change(after[swapped[0]].path) if swapped and (evidence.heard or changed == swapped) else None
    for path in changed:
        leaf = after.get(path)
        if not leaf or path in before or _is_new(None, leaf, secret, evidence):
            return Change(leaf and leaf.path)
    return None


def _swapped(refusal: Refusal, secret: bytes, after: dict[str, Leaf]) -> list[str]:
    return [
        path
        for path, part in refusal["parts"].items()
        if (leaf := after.get(path))
        and (part["is_subject"] or leaf.role is Role.SUBJECT)
        and path not in refusal["respell"]
        and part["values"] != value_hashes(secret, leaf)
    ]


def _overlaps(part: Part, leaf: Leaf, secret: bytes) -> bool:
    return not set(part["values"]).isdisjoint(value_hashes(secret, leaf))


def _is_new(part: Part | None, leaf: Leaf, secret: bytes, evidence: Evidence) -> bool:
    """Whether it has a value that the refused write lacked. A missing one may come from the user, or from a source."""
    if part is None:
        return not (evidence.is_sourced(leaf) or evidence.is_given(leaf))
    return not set(part["values"]).issuperset(value_hashes(secret, leaf))


def _changes_an_item(part: Part | None, leaf: Leaf, later: list[Leaf], secret: bytes) -> bool:
    """Whether an item that was in the refused list has another value, be it one that its neighbour had."""
    before = part and part.get("by_item")
    after = values_by_item(secret, leaf, later) if before else {}
    return any(before and not set(values).issubset(before.get(item, values)) for item, values in after.items())


def _differs(part: Part | None, leaf: Leaf | None, secret: bytes) -> bool:
    if (part is None or part["is_text"]) and (leaf is None or is_wording(leaf)):
        return False
    return part is None or leaf is None or part["values"] != value_hashes(secret, leaf)


def _replaces_named(part: Part, leaf: Leaf, secret: bytes, evidence: Evidence) -> bool:
    """Whether something that the user named has given way to something that they did not."""
    gone = set(part["named"]).difference(value_hashes(secret, leaf))
    old = set(part["values"])
    new = tuple(one for one in leaf.values if old.isdisjoint(value_hashes(secret, leaf._replace(values=(one,)))))
    return bool(gone and new) and not evidence.is_given(leaf._replace(values=new))
