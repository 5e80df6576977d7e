"""What a function tool's schema, results and errors mean."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from inspect import isawaitable
from traceback import walk_tb
from typing import Any

from agents import FunctionTool, ModelBehaviorError, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool import (
    default_tool_error_function,
    invoke_function_tool,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from pydantic_core import to_json

from callward.adapters.handler import Handler, reply_of, report
from callward.adapters.schemas import with_defaults
from callward.engine.send.backend import Fault, Pause, Result, Send

_BLOCKS = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


class Bare:
    """A tool without the SDK's handling of errors and timeouts, which would dress them as results."""

    def __init__(self, tool: FunctionTool) -> None:
        self.schema = with_defaults(tool.params_json_schema) if tool.strict_json_schema else tool.params_json_schema
        word_error = resolve_function_tool_failure_error_function(tool)
        self.word_error = None if word_error is default_tool_error_function else word_error
        self.tool = set_function_tool_failure_error_function(copy(tool), None)
        self.tool.timeout_behavior = "raise_exception"


class OpenAITool(Handler):
    def __init__(self, name: str, tools: Mapping[str, Bare], ctx: Any) -> None:
        self._bare, self._tools, self._ctx = tools[name], tools, ctx
        self.name, self.schema = name, self._bare.schema

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        tool, text, ctx = self._bare.tool, to_json(args).decode(), self._ctx
        if not isinstance(ctx, ToolContext):  # facts are read before an approval, when no tool is running yet
            ctx = ToolContext.from_agent_context(ctx, "", tool_name=tool.name, tool_arguments=text)
        if tool.timeout_seconds is None:
            return partial(tool.on_invoke_tool, ctx, text)
        return partial(invoke_function_tool, function_tool=tool, context=ctx, arguments=text)

    async def asend(self, attempt: Send) -> Result:
        result = await super().asend(attempt)
        word_error = self._bare.word_error
        if word_error and isinstance(result, Fault) and isinstance(result.error, Exception):
            with suppress(Exception):  # raising is how such a function declines an error
                told = word_error(self._ctx, result.error)
                told = await told if isawaitable(told) else told
                result.told = told if isinstance(told, str) else None
        return result

    def sibling(self, name: str) -> Handler | None:
        return OpenAITool(name, self._tools, self._ctx) if name in self._tools else None

    def read(self, native: Any) -> Result:
        if blocks := _blocks(native):
            return reply_of("\n".join(block.text for block in blocks if isinstance(block, ToolOutputText)) or None)
        reply = reply_of(native)
        if type(reply.value) is str and not isinstance(native, str):
            reply.value = str(native)  # as the SDK words it for the model
        return reply

    def keepsakes(self, native: Any) -> dict[str, Any]:
        media = [block for block in _blocks(native) if not isinstance(block, ToolOutputText)]
        return {"blocks": [block.model_dump(exclude_none=True) for block in media] or None}

    def explain(self, fault: Fault, error: BaseException) -> Fault | Pause:
        if isinstance(error, ModelBehaviorError):
            functions = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
            # One from a run within the tool's body has passed through an invoker twice.
            if "_prepare_arguments" in functions and functions.count("_on_invoke_tool_impl") == 1:
                return report(str(error), reason="invalid")
        return fault


def _blocks(native: Any) -> list[Any]:
    parts = native if isinstance(native, list) else [native]
    return parts if all(isinstance(part, _BLOCKS) for part in parts) else []
