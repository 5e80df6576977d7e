"""Every test here runs twice: through `call` with a sync tool, and through `acall` with an async one."""

import asyncio
import json
import random
import threading
import time
from contextlib import closing

import pytest

from callward import Caller, Guard, Operation
from callward.engine.operations.transactions import View
from callward.journal.sqlite.store import SqliteStore
from callward.runtime.clock import SystemClock
from callward.runtime.runtime import Runtime
from tests.support.service import Service

SCHEMA = {
    "type": "object",
    "properties": {
        "depot": {"type": "string"},
        "product": {"type": "string"},
        "quantity": {"type": "integer"},
        "note": {"type": "string"},
        "data": True,
    },
}


class SkippingClock(SystemClock):
    def __init__(self):
        self.now, self.waits = 1_800_000_000.0, []

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.waits.append(seconds)
        self.now += seconds

    async def asleep(self, seconds):
        self.sleep(seconds)


class Agent:
    """A guard on a real SQLite file, and scripted tools that record what reaches them."""

    def __init__(self, folder, is_async):
        self._folder, self._is_async = folder, is_async
        self._clock = clock = SkippingClock()
        self.waits, self.sent, self.keys = clock.waits, [], []

        class OnSkippingClock(Guard):
            def _assemble(self, journal, retention):
                store = SqliteStore(folder / "journal.db", clock.time)
                return Runtime(self.name, store, retention, clock, random.Random(1))

        self.guard = OnSkippingClock("shop")

    def write(self, name, *script, effect="write", **contract):
        """The tool raises or returns each step of the script in turn, and then echoes its arguments."""
        steps = list(script)

        def tool(operation: Operation, **args):
            self.sent.append(args)
            self.keys.append(operation.id)
            step = steps.pop(0) if steps else args
            if isinstance(step, BaseException):
                raise step
            return step

        async def async_tool(operation: Operation, **args):
            return tool(operation, **args)

        function = async_tool if self._is_async else tool
        self.guard.add(name, effect=effect, python=function, input_schema=SCHEMA, **contract)

    def read(self, name, *script, **contract):
        self.write(name, *script, effect="read", **contract)

    def call(self, tool, arguments, *, call_id=None, context=None, **caller):
        return self._ask("call", tool, arguments, caller, call_id=call_id, context=context)

    def check(self, tool, arguments, **caller):
        return self._ask("check", tool, arguments, caller)

    def _ask(self, verb, tool, arguments, caller, **options):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        who = Caller(**{"id": "u-1", "conversation": "c-1", **caller})
        if self._is_async:
            return asyncio.run(getattr(self.guard, f"a{verb}")(tool, text, who, **options))
        return getattr(self.guard, verb)(tool, text, who, **options)

    def advance(self, seconds):
        self._clock.now += seconds

    def wait_until(self, condition):
        while not condition():
            time.sleep(0.005)

    def stored(self):
        self.guard.close()
        return b"".join(file.read_bytes() for file in self._folder.iterdir())


@pytest.fixture(params=["sync", "async"])
def agent(request, tmp_path):
    agent = Agent(tmp_path, request.param == "async")
    yield agent
    agent.guard.close()


@pytest.fixture
def service(journal):
    """Two workers, on each database."""
    with closing(Service(journal)) as service:
        yield service


@pytest.fixture
def local(tmp_path):
    """The same on SQLite alone, for cases that differ only in their arguments."""
    with closing(Service(tmp_path / "journal.db")) as service:
        yield service


@pytest.fixture
def journal_work(monkeypatch):
    """Counts the rows that transactions read and write while a function runs."""
    views, start = [], View.__init__

    def noting(view, *args):
        start(view, *args)
        if threading.current_thread() is threading.main_thread():  # not the upkeep
            views.append(view)

    def measure(function):
        views.clear()
        function()
        return sum(len(rows) for one in views for rows in (*one._found.values(), one.saved, one.written, one.counted))

    monkeypatch.setattr(View, "__init__", noting)
    # Otherwise a call that meets the upkeep is handed to another thread.
    monkeypatch.setattr(SqliteStore, "lanes", 8)
    return measure
