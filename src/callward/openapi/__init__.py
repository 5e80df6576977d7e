"""Turns an OpenAPI document into a contract file. Start at `contracts.py`."""
