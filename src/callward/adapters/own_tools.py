"""The guard's own tools, as a framework is told of them."""

from collections.abc import Iterator
from typing import Any, NoReturn

from callward import ContractError, Guard


def offered(guard: Guard) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The name, description and input schema of each tool that the guard itself can run."""
    for tool in guard.tools("mcp"):
        yield tool["name"], tool.get("description", ""), tool["inputSchema"]


def needs_adapter(*_: Any, **__: Any) -> NoReturn:
    """The body of a guard's tool within a framework. The adapter never runs it."""
    raise ContractError("This tool belongs to a guard, and runs only through that guard's adapter. Add the adapter.")
