"""Guards the function tools of the OpenAI Agents SDK."""

from callward.contract.extras import needs_extra

with needs_extra("openai-agents"):
    from callward.adapters.openai_agents.wrapper import guard_tools, own_tools

__all__ = ["guard_tools", "own_tools"]
