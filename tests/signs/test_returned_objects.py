import asyncio
import subprocess
import sys

import httpx
import pytest
from fastmcp.tools import ToolResult
from mcp.types import CallToolResult, TextContent

from callward import Caller

USER = Caller("u-1", conversation="c-1")


def said(text, is_error):
    return CallToolResult(content=[TextContent(type="text", text=text)], is_error=is_error)


@pytest.mark.parametrize(
    ("value", "status", "detail"),
    [
        (httpx.Response(201, json={"id": 1}), "done", None),
        (httpx.Response(500), "unknown", None),
        (httpx.Response(200, json={"ok": False}), "failed", "tool_says_failed"),
        (httpx.Response(207, json=[{"status": 201}, {"status": 422}]), "unknown", "partial"),
        (said("Paid", False), "done", None),
        (said("Insufficient funds", True), "failed", "tool_says_failed"),
        (said("The request timed out", True), "unknown", None),
        (ToolResult("Insufficient funds", is_error=True), "failed", "tool_says_failed"),
    ],
)
def test_a_response_or_an_mcp_result_is_read(guard, value, status, detail):
    guard.add("pay", effect="write", python=lambda: value)
    outcome = guard.call("pay", {}, USER)
    assert (outcome.status, outcome.detail) == (status, detail)


@pytest.mark.parametrize(("code", "status"), [(None, "unknown"), (0, "done"), (1, "unknown")])
def test_a_process_is_done_only_once_it_has_ended_well(guard, code, status):
    with subprocess.Popen([sys.executable, "-Sc", f"open(0).read(); raise SystemExit({code})"], stdin=-1) as process:
        if code is not None:
            process.communicate()
        guard.add("deploy", effect="write", python=lambda: process)
        assert guard.call("deploy", {}, USER).status == status


@pytest.mark.parametrize(("end", "status"), [("running", "unknown"), ("raises", "unknown"), ("returns", "done")])
def test_a_task_is_done_only_once_it_has_ended_well(guard, end, status):
    async def work():
        if end == "running":
            await asyncio.Event().wait()
        if end == "raises":
            raise KeyError

    @guard.tool(effect="write")
    async def deploy():
        task = asyncio.create_task(work())
        await asyncio.sleep(0)
        return task

    assert asyncio.run(guard.acall("deploy", {}, USER)).status == status
