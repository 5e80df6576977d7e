"""The gateway's side towards the server that it guards."""
