"""`callward init`: a starter contract from an MCP server's tool list."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from callward.cli.gateway import Command, Url, upstream_of
from callward.contract.errors import ContractError


def init(
    command: Command = None,
    url: Url = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("callward.yaml"),
    token_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable with a bearer token for --url.")
    ] = None,
) -> None:
    """Write a starter contract for an MCP server, and print the settings for your client."""
    import asyncio

    from callward.gateway.protocol.wire import RpcError
    from callward.gateway.tools import starter

    upstream = upstream_of(command, url)
    if upstream is None:
        raise typer.BadParameter("Give the server's command after --, or --url.")
    if token_env and not (token_env.isascii() and token_env.isidentifier() and os.environ.get(token_env)):
        raise typer.BadParameter("--token-env takes the name of an environment variable that is set.")
    if output.suffix.lower() == ".json":
        raise typer.BadParameter(
            "The starter is YAML, for the sake of its comments. Give -o a name that ends in .yaml."
        )
    if os.path.lexists(output):
        raise ContractError(f"{output} is already there, and was left as it is. Name another file with -o.")
    headers = {"Authorization": f"Bearer {os.environ[token_env]}"} if token_env else {}
    try:
        tools = asyncio.run(starter.list_tools(upstream, headers))
        text = starter.contract_text(upstream, tools, token_env)
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except RpcError as error:
        raise ContractError(f"The server's tools could not be listed. {error}") from None
    except OSError as error:
        raise ContractError(f"Could not write {output}: {error.strerror}.") from None
    print(f"Wrote {output}, with {len(tools)} tools. Put this in your MCP client's settings:", file=sys.stderr)
    print(starter.client_settings(upstream, output, token_env))
    for word in starter.possible_paths(upstream):
        print(
            f"If {word!r} is a path, write it in full there: a client starts in a folder of its own.", file=sys.stderr
        )
