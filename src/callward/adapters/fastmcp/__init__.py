"""Guards the tools of FastMCP servers."""

from callward.adapters.frameworks import importing

with importing("fastmcp", "fastmcp"):
    from callward.adapters.fastmcp.middleware import CallwardMiddleware, own_tools

__all__ = ["CallwardMiddleware", "own_tools"]
