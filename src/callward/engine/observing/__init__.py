"""Observing: a call is judged as when enforcing, and then sent once whatever the verdict."""
