"""What people decide about operations, and what follows from it."""
