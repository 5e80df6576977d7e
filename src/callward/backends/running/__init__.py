"""Runs an author's code once, within a timeout."""
