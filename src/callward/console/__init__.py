"""What an operator sees. `describe` and `words` need no extra, and the command line shares them."""
