"""What a pydantic-ai tool's results and errors mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import ModelRetry, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset
from pydantic_core import to_json

from callward.integration import Answer, Fault, FrameworkTool, Pause, Result, reported, returned


class PydanticAITool(FrameworkTool):
    toolset: AbstractToolset[Any]
    run: Callable[[], Any] | None = None
    """Runs the model's own call, whose arguments the agent has validated. Without it, the call is the guard's."""

    def __init__(self, definition: ToolDefinition, ctx: RunContext[Any]) -> None:
        self.name, self.schema, self._ctx = definition.name, definition.parameters_json_schema, ctx
        self.description = definition.description or ""
        hints = definition.annotations
        # An MCP server's hints are only its own word.
        if hints and "annotations" not in (definition.metadata or ()):
            self.effect = "read" if hints.read_only else "idempotent" if hints.idempotent else None

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        return self.run or partial(self._look_up, args)

    def sibling(self, name: str) -> FrameworkTool | None:
        if (definition := self._ctx.tools.get(name)) is None:
            return None
        other = PydanticAITool(definition, self._ctx)
        other.toolset = self.toolset
        return other

    def read(self, result: Any) -> Result:
        return returned(result.return_value if isinstance(result, ToolReturn) else result)

    def explain(self, fault: Fault, error: BaseException) -> Fault | Pause:
        return reported(error.message, error) if isinstance(error, ModelRetry | ToolFailed) else fault

    def keepsakes(self, result: Any) -> dict[str, Any]:
        if not isinstance(result, ToolReturn):
            return {}
        return {"content": result.content, "metadata": result.metadata, "tools": result.tools}

    def result_of(self, answer: Answer) -> Any:
        if answer.untouched:
            return answer.result
        outcome = answer.outcome
        if not outcome.has_result:
            # Not `ModelRetry`, which tells the model to try again, and ends the run on the second refusal.
            raise ToolFailed(answer.text)
        return ToolReturn(answer.text, **answer.kept)

    async def _look_up(self, args: dict[str, Any]) -> Any:
        ctx = replace(self._ctx, tool_name=self.name)
        tool = (await self.toolset.get_tools(ctx))[self.name]
        valid = tool.args_validator.validate_json(to_json(args), context=ctx.validation_context)
        return await self.toolset.call_tool(self.name, valid, ctx, tool)
