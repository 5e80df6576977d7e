"""JSON Schema, for arguments and replies. Start at `validate.py`."""
