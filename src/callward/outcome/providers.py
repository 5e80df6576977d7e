"""Tool lists, tool calls and result messages in the shapes of OpenAI, Anthropic and MCP, without their SDKs."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from callward.outcome.display import quoted
from callward.outcome.outcome import Outcome

Shape: TypeAlias = Literal["openai", "openai-responses", "anthropic", "mcp"]
"""`openai` is Chat Completions."""

OUTCOME_META = "callward/outcome"
"""The key under which a result's metadata holds its outcome."""

_FAMILIES = {"openai-responses": "namespace", "anthropic": "toolset_name"}
"""The field of a call, and of its result, that says which group of tools it is for."""
_CALL_FIELDS = (
    *("type", "id", "call_id", "name", "arguments", "input", "function", "method", "params"),
    *_FAMILIES.values(),
)


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    """As the model gave them, text or parsed, for the format check to judge."""
    call_id: str | None
    shape: Shape
    family: str | None = None
    """The namespace or toolset that was called. `name` then begins with it."""


def tool_list(tools: Iterable[tuple[str, str, Any]], shape: str) -> list[dict[str, Any]]:
    """Each (name, description, input schema), as the provider's `tools` parameter wants it."""
    if shape not in get_args(Shape):
        raise ValueError(f"The shape {shape!r} is none of {', '.join(get_args(Shape))}.")
    return [_listed(name, description, schema, shape) for name, description, schema in tools]


def _listed(name: str, description: str, schema: Any, shape: str) -> dict[str, Any]:
    # Every provider wants an object schema. Arguments are always an object, so saying so changes nothing.
    parameters = {"type": "object", **(deepcopy(dict(schema)) if isinstance(schema, Mapping) else {})}
    tool = {"name": name, "description": description} if description else {"name": name}
    if shape == "openai":
        return {"type": "function", "function": {**tool, "parameters": parameters}}
    if shape == "openai-responses":
        # Strict mode makes every argument required, and so makes the model invent those that it was not given.
        return {"type": "function", **tool, "parameters": parameters, "strict": False}
    return {**tool, "input_schema" if shape == "anthropic" else "inputSchema": parameters}


def _fields(call: Any) -> Mapping[str, Any]:
    if type(call) is dict or isinstance(call, Mapping):
        return call
    return {name: getattr(call, name) for name in _CALL_FIELDS if hasattr(call, name)}


def read_tool_call(call: Any) -> ToolCall:
    """Reads a mapping or an SDK's object in any of the shapes. A plain `{name, arguments}` is MCP's."""
    fields = _fields(call)
    kind = fields.get("type")
    shape: Shape
    call_id, holder = None, "arguments"
    if kind == "tool_use":
        shape, call_id, holder = "anthropic", fields.get("id"), "input"
    elif kind == "function_call":
        shape, call_id = "openai-responses", fields.get("call_id")
    elif kind in ("custom", "custom_tool_call", "server_tool_use", "mcp_tool_use", "mcp_call"):
        raise ValueError(f"A call of type {quoted(kind)} is not a call to one of your function tools.")
    elif "name" in fields:
        shape = "mcp"
    elif "function" in fields:
        shape, call_id, fields = "openai", fields.get("id"), _fields(fields["function"])
    elif fields.get("method") == "tools/call":
        # A request's id counts a connection's messages, so it says nothing about which call this is.
        shape, fields = "mcp", _fields(fields.get("params"))
    else:
        raise ValueError('This is not a tool call: it has no "name", no "function" and no method "tools/call".')
    name = fields.get("name")
    if not isinstance(name, str):
        raise ValueError('The tool call\'s "name" is missing, or is not text.')
    arguments = fields.get(holder)
    if arguments is None:
        # To go on with no arguments would judge, or run, a call that nobody made.
        for other in ("arguments", "input", "args", "kwargs", "parameters"):
            if fields.get(other):
                raise ValueError(f'The tool call has "{other}" where "{holder}" is expected.')
        arguments = {}
    family = fields.get(_FAMILIES[shape]) if shape in _FAMILIES else None
    # OpenAI gives a deferred tool that is in no namespace its own name for one.
    if family and not (family == name and shape == "openai-responses"):
        name = f"{family}.{name}"
    return ToolCall(name, arguments, call_id if isinstance(call_id, str) else None, shape, family)


def result_message(call: ToolCall, outcome: Outcome) -> dict[str, Any]:
    """The answer to a call: a message, an input item, a content block or a `tools/call` result, by its shape."""
    text, is_error = outcome.as_text(), not outcome.has_result
    if call.shape == "openai":
        return {"role": "tool", "tool_call_id": call.call_id or "", "content": text}
    family = {_FAMILIES[call.shape]: call.family} if call.family else {}
    if call.shape == "openai-responses":
        return {"type": "function_call_output", "call_id": call.call_id or "", "output": text, **family}
    if call.shape == "anthropic":
        block = {"type": "tool_result", "tool_use_id": call.call_id or "", "content": text, "is_error": is_error}
        return block | family
    return {"content": [{"type": "text", "text": text}], "isError": is_error, "_meta": outcome_meta(outcome)}


def outcome_meta(outcome: Outcome) -> dict[str, Any]:
    summary = outcome.to_dict()
    del summary["value"]
    return {OUTCOME_META: summary}


def read_tool_list(document: Any) -> list[dict[str, Any]]:
    """Reads a bare list, `{tools: [...]}` or a JSON-RPC result. A schema that a tool does not give is None."""
    for envelope in ("result", "tools"):
        if isinstance(document, Mapping):
            document = document.get(envelope, document)
    if not isinstance(document, list):
        raise ValueError('This is not a tool list: it is neither a list nor an object with a "tools" list.')
    tools: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(document, 1):
        tool = entry.get("function", entry) if isinstance(entry, Mapping) else None
        if not isinstance(tool, Mapping) or not isinstance(name := tool.get("name"), str) or not name:
            raise ValueError(f'Tool {number} of the list has no "name".')
        if name in tools:
            raise ValueError(f"The list has two tools named {quoted(name)}.")
        tools[name] = {
            "name": name,
            "description": tool.get("description") or "",
            "input_schema": _first(tool, "inputSchema", "input_schema", "parameters"),
            "output_schema": _first(tool, "outputSchema", "output_schema"),
            "annotations": tool.get("annotations") or {},
        }
    return list(tools.values())


def _first(tool: Mapping[str, Any], *keys: str) -> Any:
    return next((tool[key] for key in keys if tool.get(key) is not None), None)
