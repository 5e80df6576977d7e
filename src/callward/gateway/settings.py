"""What all the clients of one gateway share."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from callward import Caller, ContractError, Guard
from callward.gateway.protocol.resumption import RequestStates
from callward.gateway.servers.environment import fingerprint
from callward.gateway.servers.link import Connector
from callward.gateway.servers.standalone import NoServer
from callward.gateway.servers.upstream import Upstream
from callward.gateway.tools.adoption import GuardedTools
from callward.integration import Proxy


class Gateway:
    def __init__(self, proxy: Proxy, connector: Connector, upstream: Upstream | None, config: Path | None) -> None:
        self.proxy, self.guard = proxy, proxy.guard
        self.connector = connector
        self.runs_command = bool(upstream and upstream.command)
        self.settings = proxy.settings
        self.environment = fingerprint(upstream, self.settings.get("headers", {}))
        self.caller = self.guard.caller or Caller("local")
        self.elicitation: bool = self.settings.get("elicitation", True)
        # Whoever starts a command already trusts it with their account.
        self.tools = GuardedTools(proxy, trust_hints=self.settings.get("trust_hints", self.runs_command))
        self.states = RequestStates(self.guard.name, proxy.signing_key)
        self._config = config

    def command_line(self, *words: str) -> str:
        """A `callward` command that finds this gateway's journal from any folder."""
        address = self.proxy.journal_address
        # A database's address is shown without its password, which the file can supply.
        by_file = "://" in address and self.proxy.file_reaches_database
        where = ("-c", str(self._config)) if by_file else ("--journal", address)
        program = ["callward"] if shutil.which("callward") == own_program()[0] else own_program()
        return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*program, *words, *where])


def own_program() -> list[str]:
    """How to start this installation of Callward without relying on PATH."""
    script = shutil.which("callward", path=os.path.dirname(sys.executable))
    return [script] if script else [sys.executable, "-m", "callward"]


@asynccontextmanager
async def open_gateway(
    upstream: Upstream | None, config: Path | None, journal: str | None, *, observe: bool = False, record: bool = False
) -> AsyncIterator[Gateway]:
    """`observe` and `record` switch on what the contract file may have left off."""
    name = upstream.guard_name if upstream else None
    if config:
        guard = Guard.from_file(config, name=name, journal=journal, observe=observe or None, record=record or None)
    else:
        guard = Guard(str(name), journal=journal, observe=observe, record=record)
    try:
        proxy = Proxy(guard)
        settings = proxy.settings
        if config and upstream and upstream.command and guard.name == name:
            proxy.require_fixed_folder()
        config = config and config.absolute()
        if upstream is None:
            gateway = Gateway(proxy, partial(NoServer, guard.name), None, config)
            if not gateway.tools.own_listing:
                raise ContractError(f"{config} has no tool with `http` or `python` to serve. Name a server after --.")
            yield gateway
            return
        withheld = {entry["token"] for entry in settings.get("tokens", ())} | {settings.get("jwt", {}).get("secret")}
        connector = upstream.connector(settings.get("headers", {}), withheld)
        yield Gateway(proxy, connector, upstream, config)
    finally:
        await asyncio.to_thread(guard.close)
