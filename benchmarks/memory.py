"""Resident memory over 1,000,000 calls in 100,000 conversations: reads, refusals, failures, the cache and writes."""

import os
import random
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

from callward import Caller, Guard, ToolError

CALLS, CONVERSATIONS = 1_000_000, 100_000
MOST_GROWTH = 0.05
"""Of the second half over the first, by the end of which every bounded store is full."""
SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "integer"}, "quantity": {"type": "integer"}},
    "required": ["item"],
}


def resident_megabytes():
    """Linux only."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def shop(journal):
    turns = count(1)

    def look_up(item, quantity=0):
        if next(turns) % 3 == 0:
            raise ToolError("Try later.", "unavailable")
        return {"item": item, "name": f"Item {item}"}

    def missing(item, quantity=0):
        raise ToolError("No such item.", "not_found")

    def reserve(item, quantity=1):
        if quantity == 13:
            raise ConnectionResetError
        return {"item": item}

    guard, cache = Guard("memory", journal=journal), [{"cache": 3600}]
    guard.add("look_up", effect="read", python=look_up, input_schema=SCHEMA, attempts=1, fallback=cache)
    guard.add("missing", effect="read", python=missing, input_schema=SCHEMA)
    guard.add("reserve", effect="write", python=reserve, input_schema=SCHEMA, rules=[lambda quantity: quantity < 50])
    return guard


def conversation(number):
    yield "look_up", {"item": number}
    yield "look_up", {"item": number + 1}
    yield "look_up", {"item": number}  # fails, and is answered from the cache
    yield "look_up", {"item": "text"}
    yield "missing", {"item": number}
    yield "missing", {"item": number}
    yield f"tool_{number}", {}
    yield "reserve", {"item": number, "quantity": 13 if number % 10 == 0 else 1}
    yield "reserve", {"item": -number - 1, "quantity": 99}
    yield "reserve", {"item": -number - 1, "quantity": random.randrange(20, 50)}


def main():
    samples, outcomes = [], Counter()
    with tempfile.TemporaryDirectory() as folder, shop(Path(folder, "journal.db")) as guard:
        for number in range(CONVERSATIONS):
            caller = Caller(f"u-{number}", tenant=f"t-{number % 1000}", conversation=f"c-{number}", turn=1)
            for place, (tool, arguments) in enumerate(conversation(number)):
                outcome = guard.call(tool, arguments, caller, call_id=f"call-{place}")
                outcomes[f"{outcome.status} {outcome.reason or ''}".strip()] += 1
            if (number + 1) % (CONVERSATIONS // 10) == 0:
                samples.append(resident_megabytes())
                print(f"{outcomes.total():>10,} calls {samples[-1]:>7.1f} MiB", flush=True)
    growth = max(samples[5:]) / max(samples[:5]) - 1
    print(dict(outcomes), f"\nGrowth in the second half: {growth:.1%}")
    return 0 if outcomes.total() == CALLS and growth <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
