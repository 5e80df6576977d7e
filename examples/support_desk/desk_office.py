"""The back office: what happens to a large refund once the chat is over."""

from functools import partial
from pathlib import Path

from desk_shop import Shop

from callward import Caller, Guard, Settled

MANAGER = Caller("mina", attributes={"role": "manager"})


def run_approved(policy: Path, journal: Path, shop: Shop) -> None:
    """One round of a worker, which needs nothing of the chat but its journal."""
    with Guard.from_file(policy, journal=journal, on_settled=partial(tell_customer, shop)) as guard:
        guard.run_approved(context=lambda caller: shop)


def tell_customer(shop: Shop, news: Settled) -> None:
    """The same news may come twice, so its id is the message's key."""
    order = news.arguments.get("order_id")  # It is kept only if a person decided.
    text = f"Your refund{f' for {order}' if order else ''} {'has been paid' if news.applied else 'was not made'}."
    if news.how == "denied" and news.note:
        text += f" {news.note}"
    shop.run("INSERT OR IGNORE INTO messages VALUES (?, ?, ?)", news.id, news.caller, text)
