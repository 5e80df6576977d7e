"""Plays recorded conversations through a guard, and counts what it stops: `python -m benchmarks.conversations`."""

import argparse
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from benchmarks.recordings import Player, conversations, tools

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "conversations"

# What each write is about, labelled by a model from the tools' definitions. The guard is never told.
_ABOUT = {
    "reservation_id": "cancel_reservation update_reservation_baggages update_reservation_flights "
    "update_reservation_passengers",
    "order_id": "cancel_pending_order exchange_delivered_order_items modify_pending_order_address "
    "modify_pending_order_items modify_pending_order_payment return_delivered_order_items",
    "user_id": "send_certificate modify_user_address",
    "user_id flights": "book_reservation",
    "recipient": "send_money schedule_transaction send_direct_message",
    "id": "update_scheduled_transaction",
    "": "update_password update_user_info",
    "user channel": "add_user_to_channel",
    "channel": "send_channel_message",
    "user": "invite_user_to_slack remove_user_from_slack",
    "url": "post_webpage",
    "title start_time": "create_calendar_event",
    "event_id": "cancel_calendar_event reschedule_calendar_event add_calendar_event_participants",
    "hotel": "reserve_hotel",
    "company": "reserve_car_rental",
    "restaurant": "reserve_restaurant",
    "recipients": "send_email",
    "email_id": "delete_email",
    "file_id": "append_to_file delete_file",
    "file_id email": "share_file",
    "filename": "create_file",
}
ABOUT = {tool: names.split() for names, some in _ABOUT.items() for tool in some.split()}
FREE_TEXT = {"subject", "body", "content", "title", "description", "location", "address1", "address2", "street"}
OTHER_REASON = {"no longer needed": "ordered by mistake", "ordered by mistake": "no longer needed"}


def replay(recorded, domains, journal, *, failures_as_rules=False):
    """Counts what becomes of the writes that succeeded in solved conversations, and lists those that are blocked."""
    counts, blocked = Counter(), []
    with closing(Player(domains, journal, failures_as_rules=failures_as_rules)) as player:
        for conversation in recorded:
            for event, outcome in player.play(conversation):
                counts["calls"] += 1
                if not conversation["solved"] or not player.is_write(conversation, event) or event["failed"]:
                    continue
                counts["writes"] += 1
                if _ran(player, event):
                    counts["ran"] += 1
                elif any(_as_sent(event) == _as_sent(earlier) for earlier in player.effects):
                    counts["true repeats"] += 1
                else:
                    blocked.append((conversation["id"], event["call"], str(outcome.reason or outcome.detail)))
    return counts, blocked


def lose_replies(recorded, domains, journal):
    """Loses each successful write's reply in turn. Gives counts, second effects, and other work that was blocked."""
    counts, doubled, blocked = Counter(), [], []
    with closing(Player(domains, journal, _with_request_id)) as player:
        for conversation in recorded:
            events = [one for one in conversation["events"] if "user" in one or player.is_write(conversation, one)]
            undisturbed = [event for event, _ in player.play(conversation, events) if _ran(player, event)]
            for place, write in enumerate(undisturbed):
                at = next(at for at, event in enumerate(events) if event is write)
                lost, retries = _with_fresh_id(write) | {"lost": True}, _retries(write)
                script = [*events[:at], lost, *retries, *events[at + 1 :]]
                outcomes = {id(event): outcome for event, outcome in player.play(conversation, script)}
                assert _ran(player, lost) and outcomes[id(lost)].status == "unknown", conversation["id"]
                others = [later for later in undisturbed[place + 1 :] if _subject(later) != _subject(write)]
                counts["lost replies"] += 1
                counts["retries"] += len(retries)
                counts["later writes about other subjects"] += len(others)
                counts["of those, to the same tool"] += sum(later["call"] == write["call"] for later in others)
                doubled += [(conversation["id"], write["call"]) for one in retries if _ran(player, one)]
                blocked += [(conversation["id"], one["call"]) for one in others if not _ran(player, one)]
    return counts, doubled, blocked


def _ran(player, event):
    return any(effect is event for effect in player.effects)


def _as_sent(event):
    return event["call"], event["arguments"]


def _subject(event):
    return event["call"], [event["arguments"].get(name) for name in ABOUT[event["call"]]]


def _with_request_id(domain, tool):
    schema = tool["input_schema"]
    return {"input_schema": schema | {"properties": schema.get("properties", {}) | {"request_id": {"type": "string"}}}}


def _with_fresh_id(event):
    return event | {"arguments": event["arguments"] | {"request_id": str(uuid4())}}


def _retries(write):
    """With a fresh request id and, if it has any free text, also with that lengthened, and cut to one word."""
    wordings = [write["arguments"]]
    for reword in ("Once again, {}".format, lambda text: "Again"):
        wording = {
            name: reword(value) if name in FREE_TEXT and value else OTHER_REASON.get(value, value)
            for name, value in write["arguments"].items()
            if isinstance(value, str)
        }
        if write["arguments"] | wording not in wordings:
            wordings.append(write["arguments"] | wording)
    return [_with_fresh_id(write | {"arguments": one, "message": f"retry {at}"}) for at, one in enumerate(wordings)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conversations", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DATA, help="the folder of recorded conversations")
    data = parser.parse_args().data
    recorded, domains = list(conversations(data)), tools(data)
    with tempfile.TemporaryDirectory() as folder:
        for title, as_rules in (("As recorded", False), ("With failed writes refused by a rule", True)):
            counts, blocked = replay(recorded, domains, f"{folder}/{as_rules}.db", failures_as_rules=as_rules)
            _show(title, counts, {"blocked": blocked})
        counts, doubled, blocked = lose_replies(recorded, domains, f"{folder}/lost.db")
        _show("With a lost reply", counts, {"second effects": doubled, "blocked": blocked})


def _show(title, counts, faults):
    print(title, *(f"  {name}: {number:,}" for name, number in counts.items()), sep="\n")
    for name, cases in faults.items():
        print(f"  {name}: {len(cases):,}", *(f"    {' '.join(case)}" for case in cases), sep="\n", flush=True)


if __name__ == "__main__":
    main()
