"""An MCP server whose tool posts to a receiver. Usage: paying_server.py sdk1|sdk2|fastmcp|masked URL"""

import sys

import httpx
from pydantic import BaseModel

KIND, URL = sys.argv[1:]
if KIND == "sdk1":
    from mcp.server.fastmcp import FastMCP
    from mcp.server.fastmcp.exceptions import ToolError

    server, options = FastMCP("bank"), {}
elif KIND == "sdk2":
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server, options = MCPServer("bank"), {}
else:
    from fastmcp import FastMCP
    from fastmcp.exceptions import ToolError

    server, options = FastMCP("bank", mask_error_details=KIND == "masked"), {"show_banner": False}


class Receipt(BaseModel):
    id: str


@server.tool()
async def pay(invoice: str, wait: float = 30) -> Receipt:
    async with httpx.AsyncClient(timeout=httpx.Timeout(30, read=wait), trust_env=False) as client:
        response = await client.post(URL, json={"invoice": invoice})
    if response.status_code == 402:
        raise ToolError("Insufficient funds")
    return response.raise_for_status().json()


server.run(**options)
