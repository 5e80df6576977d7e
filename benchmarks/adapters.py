"""
A read through each adapter, beside the same framework without it.

A step is what a framework does for one tool call: a model call, the tool, and its own bookkeeping. The model is
scripted and takes no time, there is no checkpointer, and the tool does nothing. For FastMCP, a step is one call from
a client in the same process. Callward has a schema, a permission check and a rule, and its timeout is on.
"""

import asyncio
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import interleaved, row, show
from benchmarks.scoreboard.chats.chat import ask
from callward import Guard

STEPS_A_RUN = 10
ROUNDS = 80
AT_MOST_ADDED = 0.1
ARGUMENTS = {"sku": "P-17", "depot": "A", "quantity": 3}


async def stock(sku: str, depot: str, quantity: int) -> dict:
    """Looks up stock."""
    return {"sku": sku, "available": 5}


def sync_stock(sku: str, depot: str, quantity: int) -> dict:
    """Looks up stock."""
    return {"sku": sku, "available": 5}


def timed_steps(chat, run_agent):
    def contender():
        chat.script.extend([ask("stock", **ARGUMENTS)] for _ in range(STEPS_A_RUN))
        chat.told.clear()
        started = time.perf_counter()
        run_agent()
        elapsed = time.perf_counter() - started
        assert len(chat.told) == STEPS_A_RUN and all("available" in text for text in chat.told), chat.told
        return elapsed / STEPS_A_RUN * 1e6

    return contender


def langchain(guard, loop, *, is_async, idle_middleware=False):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.tools import tool

    from benchmarks.scoreboard.chats.langchain import LangChainChat

    class Idle(AgentMiddleware):
        """The adapter's hooks, with nothing in them."""

        def wrap_tool_call(self, request, handler):
            return handler(request)

        awrap_tool_call = wrap_model_call = awrap_model_call = wrap_tool_call

    chat = LangChainChat([tool("stock")(stock if is_async else sync_stock)], guard, conversation=None)
    agent = create_agent(chat.model, chat.tools, middleware=[Idle()]) if idle_middleware else chat.graph
    request = {"messages": ["Go on."]}
    return timed_steps(chat, lambda: loop.run(agent.ainvoke(request)) if is_async else agent.invoke(request))


def pydantic_ai(guard, loop):
    from benchmarks.scoreboard.chats.pydantic_ai import PydanticAIChat

    chat = PydanticAIChat([stock], guard)
    return timed_steps(chat, lambda: loop.run(chat.agent.run("Go on.")))


def openai_agents(guard, loop):
    from agents import Runner

    from benchmarks.scoreboard.chats.openai_agents import OpenAIAgentsChat

    chat = OpenAIAgentsChat([stock], guard)
    return timed_steps(chat, lambda: loop.run(Runner.run(chat.agent, "Go on.", max_turns=STEPS_A_RUN + 1)))


def fastmcp(guard, loop):
    from fastmcp import Client, FastMCP

    from callward.adapters.fastmcp import CallwardMiddleware

    server = FastMCP("shop", tools=[stock], middleware=[CallwardMiddleware(guard)] if guard else [])

    async def contender():
        async with Client(server) as client:
            await client.call_tool("stock", ARGUMENTS)  # the first call also lists the tools
            started = time.perf_counter()
            for _ in range(STEPS_A_RUN):
                await client.call_tool("stock", ARGUMENTS)
            return (time.perf_counter() - started) / STEPS_A_RUN * 1e6

    return lambda: loop.run(contender())


FRAMEWORKS = {
    "LangChain, async": partial(langchain, is_async=True),
    "LangChain, sync": partial(langchain, is_async=False),
    "pydantic-ai": pydantic_ai,
    "OpenAI Agents": openai_agents,
    "FastMCP": fastmcp,
}


def run() -> list[dict]:
    rows = []
    for name, contender in FRAMEWORKS.items():
        with (
            TemporaryDirectory() as folder,
            Guard("shop", journal=Path(folder) / "journal.db") as guard,
            asyncio.Runner() as loop,
        ):
            guard.add(
                "stock", effect="read", allow=lambda caller, depot: depot != "Z", rules=[lambda quantity: quantity > 0]
            )
            contenders = [contender(guard, loop), contender(None, loop)]
            if name.startswith("LangChain"):
                contenders.append(contender(None, loop, idle_middleware=True))
            ours, unguarded, *idle = interleaved(contenders, ROUNDS)
        work = f"A read through the adapter: {name}"
        rows.append(row(work, "its own unguarded step", ours, unguarded, 1 / (1 + AT_MOST_ADDED)))
        rows += [row("The same", "with a middleware that does nothing", ours, theirs) for theirs in idle]
    return rows


def main():
    show(run())


if __name__ == "__main__":
    main()
