"""
What this process has seen of each conversation since its last review.

A plain read must not touch the disk, and the journal may be down. So replies wait here until a review reads them, and
so does whatever the journal may have missed.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from callward.checks.canonical import canonical
from callward.contract.caller import Caller
from callward.engine.claim.subject import Subject
from callward.engine.lru import LRU
from callward.engine.send.cache import ReplyCache
from callward.engine.state import Engine

MOST_SETBACKS = 32
_MOST_REPLIES = 16
_LONGEST_REPLY = 8_000
_ROOM = 4_000_000
"""In characters, for all of a guard's conversations."""
_EMPTY_PAGE = 1_000


class Setback(NamedTuple):
    """A write that did not end in `done`."""

    tool: str
    status: str
    operation_id: str | None
    subject: Subject
    """What a later write must be about, to make it good."""
    successor: str | None = None
    """The last such write."""


@dataclass(slots=True, repr=False)
class Page:
    replies: tuple[str, ...] = ()
    done: set[str] = field(default_factory=set)
    setbacks: list[tuple[Setback, bool]] = field(default_factory=list)
    """Each with whether the journal has it."""
    spare: int = 0
    """The room that it has taken and not yet used, so that a small reply needs no lock."""


_NOTEBOOKS: WeakKeyDictionary[ReplyCache, LRU[Page]] = WeakKeyDictionary()
"""Each lasts as long as its engine's cache, which a fork or a restart replaces."""


def page_of(engine: Engine, caller: Caller) -> Page:
    if (page := _pages(engine).entries.get(_key(caller))) is None:
        put_back(engine, caller, page := Page())
    return page


def keep_reply(engine: Engine, caller: Caller, tool: str, reply: Any) -> None:
    """As text, since the application may go on to change the reply itself."""
    try:
        text = reply if isinstance(reply, str) else canonical(reply)
    except ValueError:  # It holds half of a surrogate pair, say.
        text = ascii(reply)
    text = f"{tool} {text[:_LONGEST_REPLY]}"
    page = page_of(engine, caller)
    if text not in page.replies:
        page.replies = (*page.replies[1 - _MOST_REPLIES :], text)
        page.spare -= len(text)
        if page.spare < 0:
            put_back(engine, caller, page)


def tear_out(engine: Engine, caller: Caller) -> Page:
    pages, key = _pages(engine), _key(caller)
    page = pages.entries.get(key) or Page()
    pages.drop(key)
    return page


def put_back(engine: Engine, caller: Caller, page: Page) -> None:
    page.spare = _EMPTY_PAGE
    _pages(engine).put(_key(caller), page, _EMPTY_PAGE + sum(map(len, page.replies)))


def _pages(engine: Engine) -> LRU[Page]:
    return _NOTEBOOKS.get(engine.cache) or _NOTEBOOKS.setdefault(engine.cache, LRU(_ROOM))


def _key(caller: Caller) -> tuple[str | None, ...]:
    return caller.tenant, caller.id, caller.conversation
