"""`callward check`. Start at `command.py`."""
