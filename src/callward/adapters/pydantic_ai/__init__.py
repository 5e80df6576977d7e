"""Guards the tools of pydantic-ai's agents."""

from callward.adapters.frameworks import importing

with importing("pydantic-ai", "pydantic_ai"):
    from callward.adapters.pydantic_ai.capability import CallwardCapability, own_tools

__all__ = ["CallwardCapability", "own_tools"]
