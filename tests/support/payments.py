"""A guard with one write, whose receiver keeps its own record in a file that outlives any process."""

import os
from pathlib import Path

from callward import Caller, Guard, Operation

CALLER = Caller("u-1", conversation="c-1")
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}


class Payments:
    def __init__(self, journal, ledger, *, retention=86_400, **contract):
        self.guard = Guard("payments", journal=journal, retention=retention)
        self.ledger = Path(ledger)
        self.during = lambda to: None
        """Runs in the tool after the effect. What it returns is the reply."""
        contract = {"timeout": None} | contract
        self.guard.add("pay", effect="write", python=self._apply, input_schema=SCHEMA, **contract)

    def _apply(self, to, operation: Operation):
        ledger = os.open(self.ledger, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            os.write(ledger, f"{operation.id} {to}\n".encode())
        finally:
            os.close(ledger)
        return self.during(to)

    def pay(self, to):
        return self.guard.call("pay", {"to": to}, CALLER, call_id="call-1")

    async def apay(self, to):
        return await self.guard.acall("pay", {"to": to}, CALLER, call_id="call-1")

    def effects(self):
        """Operation id to payee."""
        lines = self.ledger.read_text().splitlines() if self.ledger.exists() else []
        effects = dict(line.split(" ", 1) for line in lines)
        assert len(set(effects.values())) == len(lines), "Somebody was paid twice."
        return effects

    def paid(self):
        return list(self.effects().values())

    def states(self):
        return dict(self.guard._runtime.journal.store.query("SELECT id, state FROM callward_operations"))


def was_not_sent(outcome):
    return (outcome.status, outcome.detail, outcome.attempts) == ("failed", "no_journal", 0)


def break_down(to):
    raise RuntimeError("After the effect.")
