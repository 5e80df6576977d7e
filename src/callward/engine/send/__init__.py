"""Sending a call, and judging what came back."""
