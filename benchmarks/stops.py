"""What `sources` and the default stops do to recorded conversations: `python -m benchmarks.stops`."""

import argparse
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.conversations import DATA
from benchmarks.recordings import Player, conversations, tools

TAU = ("airline", "retail", "airline2", "retail2")
_NESTED_IDS = {"flights": "flight_number", "payment_methods": "payment_id"}


def id_paths(tool):
    names = tool["input_schema"].get("properties", {}) if tool["effect"] != "read" else ()
    nested = [f"{name}.{_NESTED_IDS[name]}" for name in names if name in _NESTED_IDS]
    return [name for name in names if name.endswith(("_id", "_ids"))] + nested


def with_sources(recorded, domains, journal):
    """Each id of a tau write may come from the user, or from any tool. Gives counts, and two lists of faults."""
    domains = {domain: domains[domain] for domain in TAU}

    def contract(domain, tool):
        return {"sources": {path: ["user", *domains[domain]] for path in id_paths(tool)}}

    counts, missed, blocked = Counter(), [], []
    with closing(Player(domains, journal, contract)) as player:
        for conversation in (one for one in recorded if one["domain"] in TAU):
            counts["conversations"] += 1
            for event, outcome in player.play(conversation, _without_retried_outages(conversation["events"])):
                if not player.is_write(conversation, event):
                    continue
                case, unsourced = (conversation["id"], event["call"]), outcome.reason == "unsourced"
                counts["writes"] += 1
                counts["refused as unsourced"] += unsourced
                if _has_new_id(event, conversation, domains[conversation["domain"]][event["call"]]):
                    counts["with an id that appears nowhere earlier"] += 1
                    counts["of those, refused as unsourced"] += unsourced
                    missed += [case] * bool(outcome.attempts)
                if conversation["solved"] and not event["failed"]:
                    counts["that succeeded in solved conversations"] += 1
                    blocked += [case] * (unsourced or outcome.detail == "unsourced")
    return counts, missed, blocked


def _without_retried_outages(events):
    """A model that got a 503 sent its read again. A guard retries by itself, and holds the model's own repeat."""
    return [
        event
        for at, event in enumerate(events)
        if not (
            event.get("failed")
            and "503 Service" in event["reply"]
            and any(_is_same(event, later) for later in events[at + 1 :])
        )
    ]


def _is_same(call, other):
    return (call["call"], call["arguments"]) == (other.get("call"), other.get("arguments"))


def _has_new_id(write, conversation, tool):
    """A plain search of the text so far, which shares no code with the guard."""
    events = conversation["events"]
    earlier = events[: next(at for at, event in enumerate(events) if event is write)]
    text = " ".join(event.get("user") or event.get("reply") or "" for event in earlier).lower()
    ids = [one for path in id_paths(tool) for one in _at(write["arguments"], path.split("."))]
    return any(str(one).lower().lstrip("#") not in text for one in ids)


def _at(value, steps):
    if isinstance(value, list):
        return [one for item in value for one in _at(item, steps)]
    if isinstance(value, dict):
        return _at(value.get(steps[0]), steps[1:]) if steps else []
    return [] if value is None else [value]


def with_defaults(recorded, domains, journal):
    """Counts the calls that a default stop meets, and lists those in solved conversations."""
    counts, in_solved = Counter(), []
    with closing(Player(domains, journal)) as player:
        for conversation in recorded:
            counts["solved conversations" if conversation["solved"] else "other conversations"] += 1
            for event, outcome in player.play(conversation):
                counts["calls"] += 1
                is_placeholder = any(problem.rule == "placeholder" for problem in outcome.problems)
                if is_placeholder or outcome.next_step == "stop" or outcome.detail == "runaway":
                    stop = "placeholders" if is_placeholder else "runaways"
                    counts[stop] += 1
                    if conversation["solved"]:
                        in_solved.append((conversation["id"], event["call"], stop, event["failed"]))
    return counts, in_solved


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stops", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DATA, help="the folder of recorded conversations")
    data = parser.parse_args().data
    recorded, domains = list(conversations(data)), tools(data)
    with tempfile.TemporaryDirectory() as folder:
        counts, missed, blocked = with_sources(recorded, domains, f"{folder}/sources.db")
        print("With sources:", dict(counts), f"\n  let through: {missed}\n  blocked: {blocked}", flush=True)
        counts, in_solved = with_defaults(recorded, domains, f"{folder}/defaults.db")
        print("With the defaults:", dict(counts), f"\n  in solved conversations: {in_solved}")


if __name__ == "__main__":
    main()
