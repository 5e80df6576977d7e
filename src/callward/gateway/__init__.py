"""The MCP gateway: a message-level relay that guards `tools/call`. Start at `relay.py`."""
