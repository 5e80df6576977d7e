"""The outcome of a call, its wording and its redaction."""
