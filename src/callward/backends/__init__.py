"""How a call reaches a tool."""
