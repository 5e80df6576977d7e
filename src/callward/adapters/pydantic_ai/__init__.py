"""Guards the tools of pydantic-ai's agents."""

from callward.contract.extras import needs_extra

with needs_extra("pydantic-ai"):
    from callward.adapters.pydantic_ai.capability import CallwardCapability, own_tools

__all__ = ["CallwardCapability", "own_tools"]
