"""
What this process has seen of each conversation since its last review.

A plain read must not touch the disk, and the journal may be down. So replies wait here until a review reads them, and
so does whatever the journal may have missed.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callward.checks.canonical import canonical
from callward.contract.caller import Caller
from callward.engine.claim.subject import Subject
from callward.engine.conversation.runaways import conversation_key
from callward.engine.state import Engine

MOST_SETBACKS = 32
_MOST_REPLIES = 16
_LONGEST_REPLY = 8_000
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


def page_of(engine: Engine, caller: Caller) -> Page:
    page: Page | None = engine.notebook.entries.get(conversation_key(caller))
    if page is None:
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
    pages, key = engine.notebook, conversation_key(caller)
    page = pages.entries.get(key) or Page()
    pages.drop(key)
    return page


def put_back(engine: Engine, caller: Caller, page: Page) -> None:
    page.spare = _EMPTY_PAGE
    engine.notebook.put(conversation_key(caller), page, _EMPTY_PAGE + sum(map(len, page.replies)))
