"""Runs a workload against its server, directly or through the gateway."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from tests.gateway.rig import CALLWARD, Client, hello

_CACHE = Path.home() / ".cache/callward-tests"
NPM_PROGRAMS = Path(os.environ.get("CALLWARD_TEST_NPM") or _CACHE / "npm") / "node_modules/.bin"
MCP1_PROGRAMS = Path(os.environ.get("CALLWARD_TEST_MCP1") or _CACHE / "mcp1") / "bin"


def installed(program):
    found = shutil.which(program)
    if not found and os.environ.get("CI") != "true":
        pytest.skip(f"needs {Path(program).name}: see .ci/run and .ci/install-gateway")
    assert found, f"{program} is not installed"
    return found


@dataclass
class Workload:
    """What a workload's context manager gives, once it has prepared an empty folder."""

    command: list[str]
    work: Callable[[Callable[..., str]], None]
    """Makes the calls, with a function that takes a tool and its arguments and gives the result's text."""
    state: Callable[[], Any]
    """What the work left behind, read without the server."""
    env: dict[str, str] = field(default_factory=dict)


class Step(NamedTuple):
    tool: str
    arguments: dict
    result: dict
    written: dict | None
    """The server's own result, or None if the call did not reach it."""

    @property
    def is_error(self):
        """The SQLite server sets no flag on its errors."""
        is_unflagged = self.tool.endswith("_query") and self.result["content"][0]["text"].startswith("Error:")
        return self.result.get("isError") or is_unflagged


class Run(NamedTuple):
    steps: list[Step]
    state: Any


def run(rig, workload, options=None):
    """Directly, or through a gateway with these command-line `options`. Each run starts afresh in the same folder."""
    folder, tap = rig.folder.resolve() / "work", rig.folder / "server-output"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tap.write_bytes(b"")
    with workload(folder) as load, tap.open("rb") as output:
        # Each line is on file before the client can have it.
        copy = """"$@" | while IFS= read -r line; do printf '%s\\n' "$line" >>"$0"; printf '%s\\n' "$line"; done"""
        gateway = [] if options is None else [*CALLWARD, "gateway", "--journal", rig.journal, *options, "--"]
        client = Client(
            rig.spawn(*gateway, "sh", "-c", copy, tap, *load.command, cwd=folder, env=os.environ | load.env)
        )
        assert "result" in client.request("initialize", **hello())
        client.send(method="notifications/initialized")
        client.request("tools/list")
        steps = []

        def call(tool, /, **arguments):
            output.read()
            result = client.call(tool, arguments)["result"]
            results = [json.loads(line).get("result", {}) for line in output.read().splitlines()]
            written = [one for one in results if "content" in one]
            assert len(written) <= 1, f"{tool} was sent {len(written)} times"
            steps.append(Step(tool, arguments, result, written[0] if written else None))
            return "\n".join(block.get("text", "") for block in result["content"])

        load.work(call)
        client.close()
        return Run(steps, load.state())
