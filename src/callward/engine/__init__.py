"""Every decision, free of I/O. Start at `procedure.py`."""
