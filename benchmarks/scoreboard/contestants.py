"""Who takes part, and how each is set up."""

from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from typing import NamedTuple

from benchmarks.scoreboard import shop
from callward import Caller, Guard

FRAMEWORKS = {
    "LangChain": "langchain.LangChainChat",
    "pydantic-ai": "pydantic_ai.PydanticAIChat",
    "OpenAI Agents": "openai_agents.OpenAIAgentsChat",
    "FastMCP": "fastmcp.FastMCPChat",
}
LIBRARIES = {"DBOS": "plain.DBOSChat", "tenacity": "plain.TenacityChat"}
DEFAULTS, BEST, GUARDED = "defaults", "best settings", "with Callward"


class Contestant(NamedTuple):
    name: str
    setting: str

    @contextmanager
    def chat(self, url, folder, user=None, **tool_options):
        module, kind = (FRAMEWORKS | LIBRARIES)[self.name].split(".")
        kind = getattr(import_module(f"benchmarks.scoreboard.chats.{module}"), kind)
        with ExitStack() as stack:
            guard, gated = None, shop.APPROVALS
            if self.setting == GUARDED:
                guard, gated = stack.enter_context(Guard("shop", journal=folder / "journal.db")), ()
                shop.add_contracts(guard)
            tools = shop.tools_for(url, **tool_options)
            best, context = self.setting != DEFAULTS, user and Caller(user)
            chat = kind(tools, guard, best=best, gated=gated, conversation="c-1", context=context, folder=folder)
            yield stack.enter_context(closing(chat))


EVERYONE = [
    *(Contestant(name, setting) for name in FRAMEWORKS for setting in (DEFAULTS, BEST, GUARDED)),
    *(Contestant(name, BEST) for name in LIBRARIES),
]
