"""Drives the call procedure with real time, threads and I/O."""
