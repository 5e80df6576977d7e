"""
Writes a journal of the current format, with an operation in every state, as a text dump for each database.

Run `python -m tests.journal.formats.make` once for each new format. A released format's dumps must never change.
"""

import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from langgraph.errors import GraphInterrupt

from callward import Caller, Guard, Operation, ToolError
from callward.engine.operations import retention
from callward.engine.operations.finds import ById
from callward.engine.operations.transactions import Transaction
from callward.journal.tables import FORMAT
from tests.support.postgres import Postgres, find_program

FOLDER = Path(__file__).parent
CENTURY = 100 * 365 * 86_400
CALLER = Caller("çağla", tenant="acme", conversation="c-1", attributes={"depots": ["A"]})
SCHEMA = {"type": "object", "properties": {"case": {"type": "string"}, "card": {"type": "string"}, "data": True}}
AWKWARD = {"card": "4111-1111", "data": {"id": 9007199254740993, "text": "İı 😀 \x00 ' \\", "price": 1.5}}


class Shop:
    """Each operation is known by its `case`, which is also the id of its call."""

    def __init__(self, journal):
        self.guard, self.sent, self.then = Guard("shop", journal=journal, retention=CENTURY), [], None
        common = {
            "python": self._tool,
            "input_schema": SCHEMA,
            "timeout": None,
            "sensitive": ["card"],
            "subject": ["case"],
        }
        self.guard.add("pay", effect="write", **common)
        self.guard.add("refund", effect="write", key=["case"], **common)
        self.guard.add("ship", effect="write", approval=True, approval_window=CENTURY, **common)
        self.guard.add("rush", effect="write", approval=True, approval_window=0.01, **common)
        self.guard.add("export", effect="read", approval=True, approval_window=CENTURY, **common)

    def _tool(self, operation: Operation, **arguments):
        self.sent.append((arguments["case"], operation.id))
        if isinstance(self.then, BaseException):
            raise self.then
        return self.then() if self.then else arguments

    def call(self, tool, case, then=None, *, caller=CALLER, call_id=None, **more):
        self.then = then
        return self.guard.call(tool, {"case": case, **more}, caller, call_id=call_id or case)


def make(journal, dump):
    shop = Shop(journal)
    guard = shop.guard
    shop.call("pay", "done", **AWKWARD)
    shop.call("pay", "failed", ToolError("Declined.", "business_rule"))
    shop.call("pay", "suspect", ToolError("Something broke."))
    shop.call("pay", "unknown", ConnectionResetError())
    guard.resolve(shop.call("pay", "unanswered", RuntimeError()).operation_id, applied=True, by="ops", note="Seen.")
    with suppress(GraphInterrupt):
        shop.call("pay", "paused", GraphInterrupt())
    shop.call("refund", "keyed")
    only_key = ById(shop.call("refund", "only-key").operation_id)

    def keep_only_its_key(view):
        [record] = view.records(only_key)
        retention.discard(record, view.now)
        view.save(record)

    guard._runtime.journal.transact(Transaction([only_key], keep_only_its_key))
    shop.call("ship", "awaiting")
    guard.approve(shop.call("ship", "approved").operation_id, by="ops")
    guard.deny(shop.call("ship", "denied").operation_id, by="ops")
    guard.approve(shop.call("export", "used").operation_id, by="ops")
    shop.call("export", "used")
    shop.call("rush", "expired")
    time.sleep(0.1)
    guard._runtime.journal.transact(retention.tidy())
    guard.close()
    shop.call("pay", "running", dump)
    guard.close()


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        (FOLDER / f"{FORMAT}.sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")


def dump_postgres(url):
    """The tables alone, in no schema."""
    command = [find_program("pg_dump"), "--inserts", "--no-owner", "--table=callward_*", url]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()
    kept = [
        line for line in lines if line and not line.startswith(("--", "\\", "SET ", "SELECT pg_catalog.set_config"))
    ]
    (FOLDER / f"{FORMAT}.postgres.sql").write_text("\n".join(kept).replace("public.", "") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        make(f"{folder}/journal.db", lambda: dump_sqlite(f"{folder}/journal.db"))
        make(server.url(), lambda: dump_postgres(server.url()))
