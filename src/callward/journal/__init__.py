"""Where operations and diagnostics are kept."""
