"""Guards the function tools of the OpenAI Agents SDK."""

from callward.adapters.frameworks import importing

with importing("openai-agents", "agents"):
    from callward.adapters.openai_agents.agent import guard_agent, stream_events
    from callward.adapters.openai_agents.wrapper import guard_tools, own_tools

__all__ = ["guard_agent", "guard_tools", "own_tools", "stream_events"]
