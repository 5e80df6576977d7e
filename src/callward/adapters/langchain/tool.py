"""What a LangChain tool's arguments, results and errors mean."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from pydantic import ValidationError

from callward.adapters.langchain.body import Body, config_parameters
from callward.adapters.own_tools import needs_adapter
from callward.integration import Answer, Fault, FrameworkTool, Pause, Reply, Result, raised, reported, returned

_schemas: WeakKeyDictionary[type, dict[str, Any]] = WeakKeyDictionary()


class OfferedTool(FrameworkTool):
    """A tool as the model is shown it. Only a tool node can run it."""

    def __init__(self, tool: BaseTool) -> None:
        self.name, self.description, self.schema = tool.name, tool.description, _shown_schema(tool)

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        return needs_adapter


class LangChainTool(OfferedTool):
    """`execute` is the rest of the middleware and the tool node, which injects state and context into a call."""

    def __init__(self, tool: BaseTool, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> None:
        super().__init__(tool)
        self._tool, self._request, self._execute = tool, request, execute
        self.call_id: str = request.tool_call["id"] or ""
        self._method: str | None = None
        self._injected: dict[str, Any] = {}
        self._body = Body()

    def intercept(self, method: str, tool_call: dict[str, Any], config: Any) -> dict[str, Any]:
        """Takes the call as the node would hand it to the tool, and gives the arguments that are the model's."""
        self._method, self._tool_call, self._config = method, tool_call, config
        given, asked = tool_call["args"], self._request.tool_call["args"]
        if given is asked:
            return given
        shown = self.schema.get("properties", ()) if isinstance(self.schema, dict) else ()
        self._injected = {
            name: value
            for name, value in given.items()
            if name not in shown and (name not in asked or asked[name] is not value)
        }
        return {name: value for name, value in given.items() if name not in self._injected}

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        tool = self._body.watch(self._tool)
        if self._method:
            return partial(getattr(tool, self._method), self._tool_call | {"args": args | self._injected}, self._config)
        tool_call: Any = {**self._request.tool_call, "name": self.name, "args": args}
        return partial(self._execute, self._request.override(tool=tool, tool_call=tool_call))

    def sibling(self, name: str) -> FrameworkTool | None:
        tool = next((tool for tool in self._request.runtime.tools if tool.name == name), None)
        return LangChainTool(tool, self._request, self._execute) if tool else None

    def read(self, result: Any) -> Result:
        message = self.message_in(result)
        if message is None:
            return Reply(None, None)
        text = message.content if type(message.content) is str else str(message.text)
        value, error = self._body.returned, self._body.raised
        if message.status == "error":
            return reported(text, error) if isinstance(error, ToolException | None) else raised(error)
        if self._tool.response_format == "content_and_artifact" and value:
            value = value[0]
        reply = returned(text)
        if isinstance(value, str | ToolMessage | Command | None):
            return reply
        # The text may be no more than `str()` of the value, which hides both its fields and a failure.
        if not isinstance(own := returned(value), Reply):
            return own
        if isinstance(reply, Reply) and reply.data is text and isinstance(own.data, dict | list) and str(value) == text:
            reply.data = own.data
        return reply

    def explain(self, fault: Fault, error: BaseException) -> Fault | Pause:
        if isinstance(error, ToolException):
            return reported(str(error), error)
        if is_invalid_resume(error):
            return Pause(error)
        # The node takes any ValidationError for bad arguments, even one from the tool's body after its effect.
        if isinstance(error, ValidationError) and not self._body.entered:
            complaints = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
            return reported("\n".join(complaints), reason="invalid")
        return fault

    def keepsakes(self, result: Any) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        if message := self.message_in(result):
            kept["artifact"] = message.artifact
            if isinstance(message.content, list):
                blocks = [one for one in message.content if isinstance(one, dict) and one.get("type") != "text"]
                kept["blocks"] = blocks or None
        if isinstance(result, Command) and isinstance(result.update, dict | None):
            update = {key: part for key, part in (result.update or {}).items() if part != [message]}
            kept["command"] = {"graph": result.graph, "goto": result.goto or [], "update": update}
        return kept

    def result_of(self, answer: Answer) -> Any:
        if answer.untouched:
            return answer.result
        outcome = answer.outcome
        text, blocks = answer.text, answer.kept.get("blocks")
        message = ToolMessage(
            [{"type": "text", "text": text}, *blocks] if blocks else text,
            tool_call_id=self.call_id,
            name=self.name,
            artifact=answer.kept.get("artifact"),
            status="success" if outcome.has_result else "error",
            response_metadata=answer.metadata,
        )
        if command := answer.kept.get("command"):
            update = {**command["update"], "messages": [*command["update"].get("messages", ()), message]}
            return Command(graph=command["graph"], goto=command["goto"], update=update)
        return message

    def message_in(self, result: Any) -> ToolMessage | None:
        """The answer to this call, in a message, a command or a list of those."""
        if isinstance(result, ToolMessage):
            return result if (result.tool_call_id or "") == self.call_id else None
        if isinstance(result, dict) and result.get("tool_call_id") == self.call_id and "content" in result:
            return ToolMessage(result["content"], tool_call_id=self.call_id, status=result.get("status", "success"))
        if isinstance(result, Command):
            result = list(result.update.values()) if isinstance(result.update, dict) else result.update
        # A handoff carries the whole history, in which an older call may have the same id.
        parts = reversed(result) if isinstance(result, list) else ()
        return next((message for part in parts if (message := self.message_in(part))), None)


def _shown_schema(tool: BaseTool) -> dict[str, Any]:
    """The schema that the model is given: it has no injected parameters."""
    source = tool.tool_call_schema
    if isinstance(source, dict):
        return source
    if (schema := _schemas.get(source)) is None:
        schema = convert_to_openai_tool(tool).get("function", {}).get("parameters") or {}
        # A class with no `args_schema` lists its config too, which LangChain supplies.
        required = [name for name in schema.get("required", ()) if name not in config_parameters(tool)]
        schema = _schemas[source] = {**schema, "required": required}
    return schema
