"""Finds the tool that a server will run for a call."""

from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import NotFoundError
from fastmcp.server.providers.addressing import parse_hashed_backend_name
from fastmcp.tools import Tool
from fastmcp.utilities.versions import VersionSpec
from mcp_types import CallToolRequestParams


async def find_tool(server: FastMCP[Any], message: CallToolRequestParams) -> Tool:
    """Raises, as the server would, for a tool that this client cannot see."""
    meta: Any = message.meta or {}
    asked = meta.get("fastmcp", {}).get("version")
    version = None if asked is None else VersionSpec(**asked) if isinstance(asked, dict) else VersionSpec(eq=asked)
    tool = await server.get_tool(message.name, version)
    if tool is None and (hashed := parse_hashed_backend_name(message.name)):
        tool = await server.get_tool_by_hash(*hashed, version=version)
    if tool is None:
        raise NotFoundError(f"Unknown tool: {message.name!r}")
    return tool
