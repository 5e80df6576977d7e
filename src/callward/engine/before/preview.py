"""Reads arguments ahead of their call, for a framework that would otherwise coerce them first."""

from contextlib import suppress
from typing import Any

from callward.checks.parse import Malformed
from callward.contract.caller import Caller
from callward.engine.call import Call
from callward.engine.request import Request, Source
from callward.engine.tool import Tool

_NOBODY = Caller("nobody")


def preview(tool: Tool, arguments: Source) -> dict[str, Any] | None:
    """None if their format or schema would be refused."""
    call = Call(Request(tool.contract.name, arguments, _NOBODY))
    call.begin(tool, 0)
    with suppress(Malformed):
        if tool.arguments and not call.parse():
            return call.args
    return None
