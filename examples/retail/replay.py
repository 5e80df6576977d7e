"""Replays a model's recorded calls through the guard: python examples/retail/replay.py DATA_FOLDER"""

import argparse
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from retail_shop import Shop

from callward import Caller, Guard, Outcome

SIGN_IN = ("find_user_id_by_email", "find_user_id_by_name_zip")


class Replayed(NamedTuple):
    recorded: dict[str, Any]
    outcome: Outcome
    reached_shop: bool
    """The shop received a write."""

    @property
    def was_rejected(self) -> bool:
        return self.recorded["reply"].startswith("Error")


def replay(folder: Path) -> Iterator[Replayed]:
    tables = {name: (folder / "db" / f"{name}.json").read_bytes() for name in ("users", "orders", "products")}
    conversations = defaultdict(list)
    for line in (folder / "calls.jsonl").read_bytes().splitlines():
        if line.strip():
            call = json.loads(line)
            conversations[call["conversation"]].append(call)
    with tempfile.TemporaryDirectory() as state:
        guard = Guard.from_file(Path(__file__).with_name("callward.yaml"), journal=Path(state, "journal.db"))
        try:
            for name, calls in conversations.items():
                shop = Shop(**{table: json.loads(content) for table, content in tables.items()})
                yield from _converse(guard, shop, name, calls)
        finally:
            guard.close()


def _converse(guard: Guard, shop: Shop, name: str, calls: list[dict[str, Any]]) -> Iterator[Replayed]:
    # Each conversation was recorded on its own copy of the shop, so each is a tenant.
    caller = guest = Caller("guest", tenant=name, conversation=name, attributes={"orders": []})
    for call in calls:
        received = len(shop.writes_received)
        outcome = guard.call(
            call["name"], call["arguments"], replace(caller, turn=call["turn"]), call_id=call["call_id"], context=shop
        )
        # The desk serves one customer in a conversation: the first who is identified.
        if caller is guest and call["name"] in SIGN_IN and outcome.status == "done":
            caller = replace(guest, id=outcome.value, attributes={"orders": shop.users[outcome.value]["orders"]})
        yield Replayed(call, outcome, len(shop.writes_received) > received)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds calls.jsonl, and db/ with users, orders and products")
    try:
        calls = list(replay(parser.parse_args().folder))
    except (OSError, json.JSONDecodeError) as error:
        parser.error(f"the data cannot be read: {error}")
    writes = [call for call in calls if call.recorded["write"]]
    rejected = [call for call in writes if call.was_rejected]
    accepted = [call for call in writes if not call.was_rejected]
    stopped = [call for call in rejected if call.outcome.status == "refused" and not call.reached_shop]
    done = [call for call in accepted if call.outcome.status == "done" and call.reached_shop]

    print(f"{len(calls)} calls, {len(writes)} of them writes")
    print(f"Writes that the shop had rejected: {len(rejected)}, refused before they were sent: {len(stopped)}")
    print(f"Writes that the shop had accepted: {len(accepted)}, done: {len(done)}")
    print("\nCalls that were not done:")
    for line, count in Counter(
        _describe(call.outcome) for call in calls if call.outcome.status != "done"
    ).most_common():
        print(f"{count:5}  {line}")
    return 0 if len(stopped) + len(done) == len(writes) else 1


def _describe(outcome: Outcome) -> str:
    cause = outcome.problems[0].rule if outcome.problems else outcome.reason
    return f"{outcome.tool}: {outcome.status}, {cause}"


if __name__ == "__main__":
    sys.exit(main())
