"""Sees what a tool's own function returned. FastMCP gives middleware only a text about it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from fastmcp.tools import FunctionTool, ToolResult

_watching: ContextVar["Body | None"] = ContextVar("callward_body", default=None)


class Body:
    returned: Any = None
    converted: ToolResult | None = None
    """What FastMCP made of it."""

    async def watch(self, run: Callable[[], Awaitable[Any]]) -> Any:
        _watch_conversions()
        token = _watching.set(self)
        try:
            return await run()
        finally:
            _watching.reset(token)


@cache
def _watch_conversions() -> None:
    """The server finds and runs the tool itself, so its class is the only place to listen. Nothing is changed."""
    convert = FunctionTool.convert_result

    @wraps(convert)
    def convert_result(self: FunctionTool, raw_value: Any) -> ToolResult:
        result = convert(self, raw_value)
        if body := _watching.get():
            body.returned, body.converted = raw_value, result
        return result

    FunctionTool.convert_result = convert_result  # type: ignore[assignment, method-assign]
