"""What is remembered from one call of a conversation to the next."""
