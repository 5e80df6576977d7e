"""Callward beside its peers. Run them all with `python -m benchmarks`."""
