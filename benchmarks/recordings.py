"""Recorded conversations of real models, and a guard that they can be played through again."""

import gzip
import json
from itertools import count

from callward import Caller, Guard, Rule, ToolError
from callward.engine.call import Call
from callward.engine.request import Request


def conversations(folder):
    for file in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def tools(folder):
    """By domain, and then by name."""
    listed = json.loads((folder / "tools.json").read_text(encoding="utf-8"))
    return {domain: {tool["name"]: tool for tool in some} for domain, some in listed.items()}


class Player:
    """One real guard for each domain. Its tools answer as the recording did, and note each write that takes effect."""

    def __init__(self, domains, journal, contract=lambda domain, tool: {}, *, failures_as_rules=False):
        """`contract` gives a tool's further keys. With `failures_as_rules`, a rule refuses each write that failed."""
        self.effects, self._domains, self._event, self._users = [], domains, None, count()
        self._guards = {domain: Guard(domain, journal=journal) for domain in domains}
        for domain, offered in domains.items():
            for name, tool in offered.items():
                keys = {"effect": tool["effect"], "input_schema": tool["input_schema"], "timeout": None, "attempts": 1}
                if failures_as_rules and tool["effect"] != "read":
                    keys["rules"] = [Rule(lambda: not self._event["failed"], name="as_recorded")]
                self._guards[domain].add(name, python=self._answer, **keys | contract(domain, tool))

    def play(self, conversation, events=None):
        """Yields each call with its outcome, as a new user. After a call that is marked `lost`, the reply is lost."""
        guard, self._offered = self._guards[conversation["domain"]], self._domains[conversation["domain"]]
        caller, self.effects = Caller(f"user-{next(self._users)}", conversation=conversation["id"]), []
        for event in conversation["events"] if events is None else events:
            if "user" in event:
                guard.hear(event["user"], caller)
            elif "call" in event:
                self._event = event
                # As an adapter does, it says which of the model's messages the call came in.
                request = Request(event["call"], event["arguments"], caller, message_id=f"m{event['message']}")
                yield event, guard._runtime.call(Call(request))

    def is_write(self, conversation, event):
        return self._domains[conversation["domain"]].get(event.get("call"), {}).get("effect", "read") != "read"

    def close(self):
        for guard in self._guards.values():
            guard.close()

    def _answer(self, **_):
        event = self._event
        if event["failed"]:
            raise ToolError(event["reply"])
        if self._offered[event["call"]]["effect"] != "read":
            self.effects.append(event)
        if event.get("lost"):
            raise TimeoutError
        return event["reply"]
