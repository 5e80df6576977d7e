"""The server that the gateway stands in front of, as the user named it."""

import hashlib
import json
import os
import re
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

from callward.contract.errors import ContractError
from callward.gateway.link import Connector
from callward.gateway.process import ServerProcess


@dataclass(frozen=True, slots=True)
class Upstream:
    """A command or a URL."""

    command: tuple[str, ...] = field(default=(), repr=False)
    url: str | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        """A short name that holds no secret: the host, or the part of the command that looks like the server."""
        if self.url:
            return re.sub(r"^\w+://([^/?#]*@)?|[:/?#].*", "", self.url) or "server"
        names = [PurePath(word).name for word in self.command]
        likely = (name for name in names if re.fullmatch(r"(?i)(?!-)[\w.-]*(mcp|server)[\w.@-]*", name))
        return re.sub(r"@.*|\.\w{2,3}$", "", next(likely, names[0])) or "server"

    @property
    def guard_name(self) -> str:
        """Two servers never share it, and so never share operations."""
        identity = json.dumps(self.url or [self.command, os.getcwd()])
        return f"{self.label}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"

    @asynccontextmanager
    async def connector(self, headers: Mapping[str, str], withheld: Collection[str] = ()) -> AsyncIterator[Connector]:
        """`withheld` are values that a command must not find in its environment."""
        if self.url is None:
            environment = {name: value for name, value in os.environ.items() if value not in withheld}
            yield partial(ServerProcess, self.command, environment)
            return
        from callward.gateway.remote import RemoteServer, checked_url, http_client

        for name, value in headers.items():
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ContractError(f"The header {name} must be printable ASCII, with no space at either end.")
        url = checked_url(self.url)
        async with http_client(headers) as client:
            yield partial(RemoteServer, client, url)
