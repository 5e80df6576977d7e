"""What an operator sees. `telling` and `words` need no extra, and the command line shares them."""
