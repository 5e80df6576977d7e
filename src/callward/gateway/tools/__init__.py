"""The server's tools, and the calls to them that go through the guard."""
