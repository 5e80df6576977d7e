"""The gateway's side towards its clients: stdio and HTTP."""
