"""MCP's messages, as both sides of the gateway use them."""
