"""The checks on arguments and replies."""
