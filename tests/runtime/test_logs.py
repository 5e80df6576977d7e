import asyncio
import logging
import sqlite3
from collections import deque

import pytest

from callward import Caller, Guard, Operation, ToolError

ME = Caller("u-1", tenant="acme", conversation="c-1")
SHOP = """
    import callward
    guard = callward.Guard("shop")
    guard.add("look", effect="read", python=lambda: 1, timeout=None)
    guard.add("pay", effect="write", python=lambda: 1 / 0)
    me = callward.Caller("u-1")
"""


def act(how: str):
    if how == "decline":
        raise ToolError("No funds.", "business_rule")
    if how == "crash":
        raise KeyError(how)


@pytest.mark.parametrize(
    ("effect", "arguments", "status", "level"),
    [
        ("read", {"how": "well"}, "done", "DEBUG"),
        ("write", {"how": "well"}, "done", "INFO"),
        ("write", {}, "refused", "INFO"),
        ("write", {"how": "decline"}, "failed", "INFO"),
        ("read", {"how": "crash"}, "failed", "WARNING"),
        ("write", {"how": "crash"}, "unknown", "WARNING"),
    ],
)
def test_each_outcome_is_one_line(guard, call, caplog, effect, arguments, status, level):
    guard.add("act", effect=effect, python=act)
    caplog.set_level(logging.DEBUG, "callward")
    call(guard, "act", arguments, ME)
    assert [(one.name, one.levelname, one.callward["status"]) for one in caplog.records] == [
        ("callward", level, status)
    ]


def test_a_line_says_who_called_and_where_the_tool_broke(guard, caplog):
    guard.add("act", effect="write", python=act)
    outcome = guard.call("act", {"how": "crash"}, ME)
    assert caplog.messages == [
        f"guard=shop tool=act status=unknown reason=tool_error next_step=verify operation_id={outcome.operation_id} "
        f"attempts=1 exception=KeyError place={__name__}:act:{act.__code__.co_firstlineno + 4} "
        "tenant=acme caller=u-1 conversation=c-1"
    ]


def test_a_callers_id_cannot_forge_a_line(guard, caplog):
    caplog.set_level(logging.INFO, "callward")
    guard.call("none", {}, Caller('x" status=done\n\x1b[2J\ud83d'))
    assert caplog.messages[0].endswith(r'caller="x\" status=done\n\u001b[2J\ud83d"')


def test_what_reconcile_finds_is_logged(guard, caplog):
    answers = iter([None, True])
    guard.add("act", effect="write", python=act, status=lambda: next(answers))
    caplog.set_level(logging.INFO, "callward")
    guard.call("act", {"how": "crash"}, ME)
    guard.reconcile()
    assert [record.callward["status"] for record in caplog.records] == ["unknown", "done"]


@pytest.mark.parametrize("is_async", [False, True])
def test_reconcile_names_a_write_whose_context_cannot_be_made_and_goes_on(guard, caplog, is_async):
    guard.add("act", effect="write", python=act, status=lambda operation: operation.context)
    gone, here = (guard.call("act", {"how": "crash"}, Caller(name)) for name in ("gone", "here"))

    def context(caller):
        return {"here": True}[caller.id]

    settled = asyncio.run(guard.areconcile(context)) if is_async else guard.reconcile(context)
    assert [(one.operation_id, one.status) for one in settled] == [(here.operation_id, "done")]
    assert f"Operation {gone.operation_id} is left in doubt: making its context raised KeyError." in caplog.messages


def test_a_broken_handler_does_not_cost_the_outcome(guard, monkeypatch):
    monkeypatch.setattr(logging.getLogger("callward"), "filters", [lambda record: 1 / 0])
    guard.add("act", effect="write", python=act)
    assert guard.call("act", {"how": "crash"}, ME).status == "unknown"


def test_a_journal_that_cannot_be_used_is_named_once(call, tmp_path, caplog):
    (tmp_path / "notes.db").write_text("This is not a database. " * 100)
    with Guard("shop", journal=tmp_path / "notes.db") as guard:
        guard.add("act", effect="write", python=act)
        assert [call(guard, "act", {"how": "well"}, ME).detail for _ in range(3)] == ["no_journal"] * 3
    assert sum(line.startswith(f"The journal {tmp_path}") for line in caplog.messages) == 1
    assert sum(line.startswith("Diagnostics could not be written") for line in caplog.messages) == 1


@pytest.mark.parametrize(
    ("how", "status", "said"), [("well", "done", "was applied"), ("decline", "failed", "as failed")]
)
def test_a_result_that_cannot_be_recorded_is_a_warning(guard, call, caplog, how, status, said):
    ids = []

    @guard.tool(effect="write")
    def wreck(operation: Operation):
        ids.append(operation.id)
        database = sqlite3.connect(guard._runtime.journal.address)
        database.execute("DROP TABLE callward_operations")
        database.close()
        act(how)

    outcome = call(guard, "wreck", {}, ME)
    assert outcome.status == status
    assert [line for line in caplog.messages if line.startswith(f"Operation {ids[0]}") and said in line]


def test_diagnostics_that_overflow_are_a_warning(guard, caplog):
    guard._runtime._calls.waiting = deque(maxlen=2)
    for _ in range(100):
        guard.call("none", {}, ME)
    assert sum("Diagnostics are being lost" in line for line in caplog.messages) == 1


def test_with_no_handler_outcomes_are_silent_and_a_handler_added_later_hears_them(script):
    program = """
        import sys
        guard.call("look", {}, me)
        assert not {"logging", "opentelemetry"} & sys.modules.keys()
        import logging
        assert guard.call("pay", {}, me).status == "unknown"
        logging.basicConfig(level="DEBUG", format="%(message)s")
        guard.call("look", {}, me)"""
    assert script(SHOP, program).stderr == "guard=shop tool=look status=done attempts=1 caller=u-1\n"
