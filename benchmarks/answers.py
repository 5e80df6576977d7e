"""Replays recorded conversations through a guard, and reviews every answer: `python -m benchmarks.answers`."""

import gzip
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from callward import Caller, Guard, Operation, ToolError

CONVERSATIONS = Path(__file__).parents[2] / "shared/data/conversations"
LENGTH = 2_000


def as_recorded(operation: Operation, **_):
    event = operation.context
    if event["failed"]:
        raise ToolError(event["reply"], "business_rule")
    return event["reply"]


def guard_for(domain, tools, folder):
    """Each tool gives its recorded reply. No contract has `claims`."""
    guard = Guard(domain, journal=Path(folder) / f"{domain}.db")
    for one in tools:
        # The recorded tools took whatever they were sent, and ran a repeated write again.
        schema = {"type": "object", "properties": dict.fromkeys(one["input_schema"].get("properties", ()), True)}
        keys = {"input_schema": schema | {"additionalProperties": True}, "description": one["description"]}
        keys |= {"repeat": "run"} if one["effect"] == "write" else {}
        guard.add(one["name"], effect=one["effect"], python=as_recorded, timeout=None, **keys)
    return guard


def conversations(data):
    for file in sorted(data.glob("*.jsonl.gz")):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def replay(data, folder):
    """The counts, and the seconds that each review took, with its answer's length."""
    tools = json.loads((data / "tools.json").read_text(encoding="utf-8"))
    guards = {domain: guard_for(domain, own, folder) for domain, own in tools.items()}
    counts, times = Counter(), []
    for conversation in conversations(data):
        guard, caller = guards[conversation["domain"]], Caller(conversation["id"], conversation="1")
        for event in conversation["events"]:
            if "user" in event:
                guard.hear(event["user"], caller)
            elif "call" in event:
                outcome = guard.call(event["call"], event["arguments"], caller, context=event)
                counts["calls that ended otherwise"] += (outcome.status == "done") == event["failed"]
            elif event["invented"] is not None:
                started = time.perf_counter()
                review = guard.review(event["answer"], caller)
                times.append((len(event["answer"]), time.perf_counter() - started))
                label = "invented" if event["invented"] else "true"
                counts[label] += 1
                counts[f"{label}, flagged"] += not review.ok
                counts[f"{label}, with another note"] += review.ok and bool(review.note)
    for guard in guards.values():
        guard.close()
    return counts, times


def main():
    with tempfile.TemporaryDirectory() as folder:
        counts, times = replay(CONVERSATIONS, folder)
    print(f"Invented successes flagged: {counts['invented, flagged']} of {counts['invented']} (model-labelled)")
    print(f"True answers flagged: {counts['true, flagged']} of {counts['true']:,}")
    print(f"True answers given a note about an unfinished write: {counts['true, with another note']}")
    print(f"Calls that the guard ended otherwise than recorded: {counts['calls that ended otherwise']}")
    long = [seconds for length, seconds in times if 0.75 * LENGTH <= length <= 1.25 * LENGTH]
    print(f"Median review: {statistics.median(seconds for _, seconds in times) * 1e6:,.0f} µs")
    print(
        f"Median review of about {LENGTH:,} characters: {statistics.median(long) * 1e6:,.0f} µs ({len(long)} answers)"
    )


if __name__ == "__main__":
    main()
