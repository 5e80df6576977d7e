"""The frameworks' own MCP clients, which hand every failure to the model as if it were the tool's report."""

import asyncio
import json
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.scoreboard.chats.langchain import ScriptedModel
from callward.adapters.langchain import CallwardMiddleware
from callward.adapters.pydantic_ai import CallwardCapability
from tests.support.receiver import Step

CUT_STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n9\r\ndata: {"
PAY = {"name": "pay", "inputSchema": {"type": "object", "properties": {"invoice": {"type": "string"}}}}


def said(text, is_error=False):
    return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}


def serve(receiver, first_answer):
    """Makes the receiver an MCP server. Gives the list of the calls that reach its tool."""
    calls = []

    def answer(request):
        message = request.body or {}
        if request.method != "POST" or "id" not in message:
            return Step(), 202 if request.method == "POST" else 405, b""
        match message["method"]:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bank", "version": "1"}}
                reply = {"result": {"protocolVersion": "2025-11-25", **about}}
            case "tools/list":
                reply = {"result": {"tools": [PAY]}}
            case "tools/call":
                calls.append(message["params"])
                reply = first_answer if len(calls) == 1 else said("paid")
            case _:
                reply = {"error": {"code": -32601, "message": "Method not found"}}
        if isinstance(reply, Step):
            return reply, reply.status, reply.body
        return Step(), 200, {"jsonrpc": "2.0", "id": message["id"], **reply}

    receiver._treat = answer
    return calls


async def with_pydantic_ai(guard, url, on_outcome):
    script = [ToolCallPart("pay", {"invoice": "F-9"})]
    model = FunctionModel(lambda *_: ModelResponse([script.pop() if script else TextPart("That is all.")]))
    agent = Agent(model, toolsets=[MCPToolset(url)], capabilities=[CallwardCapability(guard, on_outcome=on_outcome)])
    await agent.run("Pay it.", conversation_id="c-1")


async def with_langchain(guard, url, on_outcome):
    script = [[("pay", json.dumps({"invoice": "F-9"}), uuid4().hex)]]
    model = ScriptedModel(next_calls=lambda _: script.pop() if script else [])
    async with MCPAdapter(url) as adapter:
        middleware = [CallwardMiddleware(guard, on_outcome=on_outcome)]
        agent = create_agent(model, await adapter.list_tools(), middleware=middleware)
        await agent.ainvoke({"messages": [("user", "Pay it.")]}, {"configurable": {"thread_id": "c-1"}})


@pytest.mark.parametrize("run", [with_pydantic_ai, with_langchain])
@pytest.mark.parametrize(
    ("answer", "is_doubt"),
    [
        (Step(status=504, body=b""), True),
        ({"error": {"code": -32603, "message": "It went wrong"}}, True),
        (Step(raw=CUT_STREAM), True),
        (Step(status=200, body="Please sign in"), True),
        (said("Error executing tool pay", is_error=True), True),
        (said("Insufficient funds", is_error=True), False),
        ({"error": {"code": -32602, "message": "No such invoice"}}, False),
    ],
    ids=["504", "-32603", "cut stream", "not JSON", "hidden crash", "refusal", "rejection"],
)
def test_a_broken_exchange_is_doubt_and_a_refusal_is_not(guard, receiver, run, answer, is_doubt):
    calls, statuses = serve(receiver, answer), []
    for _ in range(2):
        asyncio.run(run(guard, f"{receiver.url}/mcp", lambda outcome, _: statuses.append(outcome.status)))
    assert (statuses, len(calls)) == ((["unknown", "unknown"], 1) if is_doubt else (["failed", "done"], 2))
