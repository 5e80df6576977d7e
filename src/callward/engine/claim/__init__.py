"""The checks that share the transaction which records a write's intent."""
