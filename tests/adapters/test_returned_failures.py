"""A value that a tool returns is judged under every adapter as it is in the library."""

import subprocess

import httpx
import pytest
from mcp_types import CallToolResult, TextContent

from benchmarks.scoreboard.chats.chat import ask
from callward import Caller, Guard
from tests.adapters.conftest import everywhere

REQUEST = httpx.Request("POST", "http://127.0.0.1/pay")
FAILURES = {
    "status 500": lambda: httpx.Response(500, request=REQUEST),
    "status 404": lambda: httpx.Response(404, request=REQUEST),
    "exit code 1": lambda: subprocess.CompletedProcess(["pay"], 1),
    "an exception": lambda: TimeoutError("No reply."),
}


def both_verdicts(chat_with, outcomes, make):
    def pay(order: str):
        return make()

    with Guard("library") as guard:
        guard.tool(effect="write")(pay)
        direct = guard.call("pay", {"order": "A"}, Caller("u"))
    chat_with(pay).say(ask("pay", order="A"))
    return [(outcome.status, outcome.reason) for outcome in (direct, *outcomes)]


@everywhere
@pytest.mark.parametrize("name", FAILURES)
def test_a_returned_failure_is_not_done(chat_with, outcomes, name):
    direct, adapted = both_verdicts(chat_with, outcomes, FAILURES[name])
    assert adapted == direct and adapted[0] != "done"


@everywhere
def test_a_record_that_tells_of_a_status_is_done(chat_with, outcomes):
    assert both_verdicts(chat_with, outcomes, lambda: {"job": "J-1", "returncode": 1}) == [("done", None)] * 2


@everywhere
@pytest.mark.parametrize("is_error", [True, False])
def test_an_mcp_result_is_judged_by_its_flag(chat_with, outcomes, is_error):
    result = CallToolResult(content=[TextContent(type="text", text="Insufficient funds")], is_error=is_error)
    direct, adapted = both_verdicts(chat_with, outcomes, lambda: result)
    assert adapted == direct and adapted[0] == ("failed" if is_error else "done")
