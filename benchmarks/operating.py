"""The operator's commands and pages, with 1,000,000 operations and logged calls beside 1,000 of each.

Both journals hold the same mix over the same 29 days: 8 tools with 6 kinds of outcome each, 100 callers, and one
operation in 16 waiting for a person. A command is timed within this process, with the opening of its journal, and a
page over a real connection.
"""

import io
import random
import tempfile
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.measuring import interleaved, row, show, timed
from callward import Caller, Guard
from callward.cli import history, inbox
from callward.journal.calls import DAY, CallLog
from callward.journal.location import open_store
from tests.support.console import serving
from tests.support.postgres import Postgres, find_program

FEW, MANY = 1_000, 1_000_000
ENDINGS = {
    ("done", None, None, None): 70,
    ("refused", "rule", "in_stock", None): 10,
    ("refused", "schema", "maximum", "/properties/quantity/maximum"): 8,
    ("awaiting_approval", None, None, None): 6,
    ("failed", "timeout", None, None): 4,
    ("unknown", "timeout", None, None): 2,
}
ID_START = "00000000-0000-4000-8000-"
FIRST_NUMBER = 10**11
SHARED = """guard, tenant, caller_hash, caller_tool_hash, subject_hash, sent, state, running, queue, updated, until,
    due"""
COPY_OPERATIONS = f"""
    WITH RECURSIVE numbers (n) AS (SELECT CAST(? AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
    INSERT INTO callward_operations (id, live_args_hash, {SHARED}, body)
    SELECT '{ID_START}' || n, live_args_hash || n, {SHARED},
        replace(body, id, '{ID_START}' || n)
    FROM numbers CROSS JOIN (SELECT * FROM callward_operations WHERE seq <= 2) AS originals
    WHERE (state = 'awaiting') = (n % 16 = 0) ORDER BY n"""


def fill(address, count):
    """Makes one real write and one real approval, and stores copies of them. Calls go through the real flush."""
    with Guard("bench", journal=address) as guard:
        guard.add("reserve", effect="write", python=lambda product: product, approval=lambda product: product == "P-2")
        for product in ("P-1", "P-2"):
            guard.call("reserve", {"product": product}, Caller("u-1"))
    chance, now = random.Random(7), time.time()
    with closing(open_store(address)) as store:
        log = CallLog(store, 30 * DAY)
        for first in range(0, count, 20_000):
            size = min(20_000, count - first)
            store.write([(COPY_OPERATIONS, [(FIRST_NUMBER + first, FIRST_NUMBER + first + size - 1)])])
            for number, ending in enumerate(chance.choices(list(ENDINGS), ENDINGS.values(), k=size), first):
                who = (f"u-{chance.randrange(100)}", "acme", f"c-{number}")
                likeness = ("bench", f"tool_{chance.randrange(8)}", *ending, *who, None, None, False, 1)
                operation = None if ending[0] == "refused" else f"{ID_START}{FIRST_NUMBER + number}"
                log.waiting.append((now - 29 * DAY * (1 - number / count), likeness, operation, ()))
            log.flush()
        if address.startswith("postgres"):
            store.query("ANALYZE")  # as the server would by itself within a minute


def commands(address):
    def quietly(command, **options):
        def run(_):
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
                command(journal=address, **options)
            assert output.getvalue().count("\n") > 2

        return run

    now = time.time()
    return {
        "pending": quietly(inbox.pending),
        "show": quietly(inbox.show, operation=f"{ID_START}{FIRST_NUMBER + 16}"),
        "log": quietly(history.log),
        "log --status failed --until 10d": quietly(history.log, status="failed", until=now - 10 * DAY),
        "log --caller, 5 rows": quietly(history.log, caller="u-7", limit=5),
        "stats": quietly(history.stats, since=now - DAY),
        "stats --since 30d": quietly(history.stats, since=now - 30 * DAY),
    }


def pages(visitor):
    def load(path, _):
        assert visitor.get(path).status_code == 200

    paths = {
        "the inbox": "",
        "an operation": f"operations/{ID_START}{FIRST_NUMBER + 16}",
        "the charts, 24 hours": "tools",
        "the charts, 30 days": "tools?period=30d",
        "the log": "log",
    }
    return {f"Console, {name}": partial(load, path) for name, path in paths.items()}


def compare(database, large, small):
    fill(large, MANY)
    fill(small, FEW)
    with serving(large) as of_many, serving(small) as of_few:
        many, few = commands(large) | pages(of_many.sign_in()), commands(small) | pages(of_few.sign_in())
        for name in many:
            times = interleaved([timed(many[name], range(5)), timed(few[name], range(5))])
            yield row(f"{name} ({database})", f"{FEW:,} rows, not {MANY:,}", *times, 0.5)


def run():
    with tempfile.TemporaryDirectory() as folder:
        rows = list(compare("SQLite", str(Path(folder, "large.db")), str(Path(folder, "small.db"))))
    if not find_program("initdb"):
        print("PostgreSQL is not installed, so its rows are left out.")
        return rows
    with Postgres() as server:
        return [*rows, *compare("PostgreSQL", server.new_database(), server.new_database())]


if __name__ == "__main__":
    show(run())
