"""Guards the tools of FastMCP servers."""

from callward.contract.extras import needs_extra

with needs_extra("fastmcp"):
    from callward.adapters.fastmcp.middleware import CallwardMiddleware, own_tools

__all__ = ["CallwardMiddleware", "own_tools"]
