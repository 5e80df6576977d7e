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

from callward.integration import Fault, FrameworkTool, Pause, Reply, Result, reported, returned

_BLOCKS = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


class Bare:
    """A tool without the SDK's handling of errors and timeouts, which would dress them as results."""

    def __init__(self, tool: FunctionTool) -> None:
        word_error = resolve_function_tool_failure_error_function(tool)
        self.word_error = None if word_error is default_tool_error_function else word_error
        self.tool = set_function_tool_failure_error_function(copy(tool), None)
        self.tool.timeout_behavior = "raise_exception"


class OpenAITool(FrameworkTool):
    def __init__(self, name: str, tools: Mapping[str, Bare], ctx: Any) -> None:
        self._bare, self._tools, self._ctx = tools[name], tools, ctx
        tool = self._bare.tool
        self.name, self.schema, self.strict = name, tool.params_json_schema, tool.strict_json_schema
        self.description = tool.description

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        tool, text, ctx = self._bare.tool, to_json(args).decode(), self._ctx
        if not isinstance(ctx, ToolContext):  # facts are read before an approval, when no tool is running yet
            ctx = ToolContext.from_agent_context(ctx, "", tool_name=tool.name, tool_arguments=text)
        if tool.timeout_seconds is None:
            return partial(tool.on_invoke_tool, ctx, text)
        return partial(invoke_function_tool, function_tool=tool, context=ctx, arguments=text)

    async def tell(self, error: Exception) -> str | None:
        if word_error := self._bare.word_error:
            with suppress(Exception):  # raising is how such a function declines an error
                told = word_error(self._ctx, error)
                told = await told if isawaitable(told) else told
                return told if isinstance(told, str) else None
        return None

    def sibling(self, name: str) -> FrameworkTool | None:
        return OpenAITool(name, self._tools, self._ctx) if name in self._tools else None

    def read(self, result: Any) -> Result:
        if blocks := _blocks(result):
            return returned("\n".join(block.text for block in blocks if isinstance(block, ToolOutputText)) or None)
        reply = returned(result)
        if isinstance(reply, Reply) and type(reply.value) is str and not isinstance(result, str):
            reply.value = str(result)  # as the SDK words it for the model
        return reply

    def keepsakes(self, result: Any) -> dict[str, Any]:
        media = [block for block in _blocks(result) if not isinstance(block, ToolOutputText)]
        return {"blocks": [block.model_dump(exclude_none=True) for block in media] or None}

    def explain(self, fault: Fault, error: BaseException) -> Fault | Pause:
        if isinstance(error, ModelBehaviorError):
            functions = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
            # One from a run within the tool's body has passed through an invoker twice.
            if "_prepare_arguments" in functions and functions.count("_on_invoke_tool_impl") == 1:
                return reported(str(error), reason="invalid")
        return fault


def _blocks(result: Any) -> list[Any]:
    parts = result if isinstance(result, list) else [result]
    return parts if all(isinstance(part, _BLOCKS) for part in parts) else []
