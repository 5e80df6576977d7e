"""Reads an answer for claims that a change was made, and holds them against what the tools offer."""
