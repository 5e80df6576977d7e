"""Judges recorded calls again under other contracts, on a scratch journal, and sends nothing."""
