"""`callward console`: the operator's web page."""

import os
import socket
from contextlib import suppress
from typing import Annotated

import typer

from callward.cli.operating import Address, By, Config, decider, open_desk
from callward.contract.errors import ContractError
from callward.contract.extras import needs_extra
from callward.outcome.display import visible


def console(
    config: Config = None,
    journal: Address = None,
    by: By = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")] = 8751,
) -> None:
    """Serve a web page on which to approve calls, settle doubts and see what happened."""
    with needs_extra("web"):
        from callward.console.serving import Console

    by = decider(by)
    with open_desk(config, journal) as desk:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise ContractError(f"Could not listen on 127.0.0.1:{port}: {cause}. Give another --port.") from None
        with listener, suppress(KeyboardInterrupt):
            served = Console(desk, by, listener)
            print(f"The console for {visible(desk.journal.address)} is at\n\n  {served.link}\n")
            print("The token after # lets its holder decide, until you stop this with Ctrl+C.", flush=True)
            served.run()
