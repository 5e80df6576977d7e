"""What a webhook says: `type`, `timestamp` and `data` for a program, and `text` and `blocks` for Slack."""

import json
from dataclasses import fields
from datetime import datetime
from html import escape
from typing import Any

from callward.engine.hashing import digest
from callward.engine.people.settled import Settled
from callward.outcome.display import quoted, shortened, visible
from callward.runtime.operator import Pending

_LARGEST_ARGUMENTS = 8_000
_LONGEST_SECTION = 3_000
"""Slack refuses a longer one."""
_HEADLINES = {
    "awaiting_approval": "awaits approval",
    "unknown": "was sent, and its outcome is unknown",
    "run": "was approved, and {}",
    "resolved": "is no longer in doubt: it {}",
    "denied": "was denied",
    "expired": "has expired, and did not run",
    "withdrawn": "was withdrawn, and did not run",
}


def message(news: Pending | Settled, console: str | None) -> tuple[str, bytes]:
    """An id that is the same whenever this news is sent, and the body."""
    data = {one.name: getattr(news, one.name) for one in fields(news) if one.name != "value"}
    if isinstance(news, Pending):
        kind, what, at, applied = "pending", news.status, news.since, False
    else:
        kind, what, at, applied = "settled", news.how, news.at, news.applied
    arguments = json.dumps(news.arguments, ensure_ascii=False)
    if len(json.dumps(news.arguments)) > _LARGEST_ARGUMENTS:
        data["arguments"] = None
    data["url"] = link = console and f"{console}/operations/{news.operation_id}"

    ending = _HEADLINES[what].format("took effect" if applied else "did not take effect")
    headline = f"{quoted(news.tool)} for {quoted(news.caller)} {ending}."
    facts = [f"{name}: {data[name]}" for name in ("guard", "tenant", "why", "reason", "by", "note") if data.get(name)]
    lines = [headline, *(shortened(visible(fact), 200) for fact in facts), visible(arguments[:_LONGEST_SECTION])]
    way = f"<{escape(link, False)}|Open it in the console>" if link else f"`callward show {news.operation_id}`"
    body = {
        "type": f"operation.{kind}",
        "timestamp": at,
        "data": data,
        "text": _escaped(headline),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            _section(type="plain_text", text=_escaped("\n".join(lines)), emoji=False),
            _section(type="mrkdwn", text=way, verbatim=True),
        ],
    }
    id = "msg_" + digest(b"", f"{news.operation_id} {what} {at.isoformat()}")
    return id, json.dumps(body, default=datetime.isoformat, separators=(",", ":")).encode()


def _section(**text: Any) -> dict[str, Any]:
    return {"type": "section", "text": text}


def _escaped(text: str) -> str:
    """Slack reads `&`, `<` and `>` as markup, which could call a whole channel or disguise a link."""
    escaped = escape(text, quote=False)
    if len(escaped) <= _LONGEST_SECTION:
        return escaped
    cut = escaped[: _LONGEST_SECTION - 1]
    return (cut[: cut.rindex("&")] if cut.rfind("&") > cut.rfind(";") else cut) + "…"
