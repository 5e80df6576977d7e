"""Contract files. Start at `reader.py`."""
