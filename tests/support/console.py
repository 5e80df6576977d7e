"""The real `callward console`, in a process of its own, on a free port of 127.0.0.1."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx2


class Served:
    def __init__(self, process, clients):
        self.process, self._clients = process, clients
        self.link = next(line.strip() for line in process.stdout if line.startswith("  http"))
        self.origin, _, self.token = self.link.partition("/#")

    def stranger(self):
        client = httpx2.Client(base_url=self.origin, headers={"Origin": self.origin}, trust_env=False, timeout=60)
        return self._clients.enter_context(client)

    def sign_in(self):
        """A client whose paths are relative to the inbox."""
        client = self.stranger()
        client.base_url = self.origin + client.post("/", data={"token": self.token}).headers["location"]
        return client


@contextmanager
def serving(journal, *options, **variables):
    command = [sys.executable, "-m", "callward", "console", "--port", "0", "--by", "desk", *options]
    command += ["--journal", str(journal)] if journal else []
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(command, env=os.environ | variables, **output) as process, ExitStack() as clients:
        try:
            yield Served(process, clients)
        finally:
            process.terminate()
