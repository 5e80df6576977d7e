"""Guards the function tools of the OpenAI Agents SDK."""

from callward.adapters.frameworks import importing

with importing("openai-agents", "agents"):
    from callward.adapters.openai_agents.wrapper import guard_tools, own_tools

__all__ = ["guard_tools", "own_tools"]
