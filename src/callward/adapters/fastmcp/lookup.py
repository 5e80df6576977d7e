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


async def find_plain_tool(server: FastMCP[Any], name: str) -> Tool | None:
    """Far quicker, where only one tool can bear the name. It does not say whether this client may see the tool."""
    if len(server.providers) > 1 or server.transforms:
        return None
    tool = await server.local_provider.get_tool(name)
    return tool if tool and tool.version is None and not tool.auth else None
