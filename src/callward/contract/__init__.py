"""What an author says about a tool, in code or in a file."""
