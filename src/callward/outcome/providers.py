"""Tool lists, tool calls and result messages in the shapes of the models' providers and MCP, without their SDKs."""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from callward.outcome.display import quoted
from callward.outcome.outcome import Outcome

Shape: TypeAlias = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]
"""`openai` is Chat Completions, and `bedrock` is Converse."""

OUTCOME_META = "callward/outcome"
"""The key under which a result's metadata holds its outcome."""

LONGEST_NAME = 64
_TOOL_NAME = rf"[A-Za-z0-9_-]{{1,{LONGEST_NAME}}}"
_WIDER_NAMES = {"anthropic": r"[A-Za-z0-9_-]{1,128}", "gemini": r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"}
ARGUMENT_NAME = rf"[A-Za-z0-9_.-]{{1,{LONGEST_NAME}}}"
"""Anthropic's rule."""

_GEMINI_SCHEMAS = ("parameters_json_schema", "parametersJsonSchema")
_WRAPPERS = ("function_call", "functionCall", "toolUse")
"""The field of a Gemini part or a Bedrock block that holds the call."""
_FAMILIES = {"openai-responses": "namespace", "anthropic": "toolset_name"}
"""The field of a call, and of its result, that says which group of tools it is for."""
_CALL_FIELDS = (
    *("type", "id", "call_id", "name", "arguments", "input", "function", "method", "params"),
    *("args", "will_continue", "partial_args"),
    *_WRAPPERS,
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
    camel_case: bool = False
    """It is spelt as in Gemini's REST API, and not as in its Python SDK."""


def tool_list(
    tools: Iterable[tuple[str, str, Any]], shape: str, respell: Callable[[Any], dict[str, Any]]
) -> list[dict[str, Any]]:
    """Each (name, description, input schema), as the provider's `tools` parameter wants it."""
    if shape not in get_args(Shape):
        raise ValueError(f"The shape {shape!r} is none of {', '.join(get_args(Shape))}.")
    listed, rejected = [], []
    for name, description, schema in tools:
        try:
            parameters = _as_object(schema) if shape == "mcp" else respell(schema)
            _check_names(name, parameters, shape)
        except ValueError as error:
            rejected.append(f"The tool {quoted(name, len(name))} cannot be listed for {shape}: {error}.")
        else:
            listed.append(_listed(name, description, parameters, shape))
    if rejected:
        raise ValueError("\n".join(rejected))
    return [{"function_declarations": listed}] if shape == "gemini" and listed else listed


def _as_object(schema: Any) -> dict[str, Any]:
    # Arguments are always an object, so saying so changes nothing.
    return {"type": "object", **(deepcopy(dict(schema)) if isinstance(schema, Mapping) else {})}


def _check_names(name: str, parameters: dict[str, Any], shape: str) -> None:
    pattern = _WIDER_NAMES.get(shape, _TOOL_NAME)
    if shape != "mcp" and not re.fullmatch(pattern, name):
        raise ValueError(f"its name must match {pattern}. Rename it")
    for argument in parameters["properties"] if shape == "anthropic" else ():
        if not re.fullmatch(ARGUMENT_NAME, argument):
            raise ValueError(f"the name of its argument {quoted(argument)} must match {ARGUMENT_NAME}. Rename it")


def _listed(name: str, description: str, parameters: dict[str, Any], shape: str) -> dict[str, Any]:
    tool = {"name": name, "description": description} if description else {"name": name}
    match shape:
        case "openai":
            return {"type": "function", "function": {**tool, "parameters": parameters}}
        case "openai-responses":
            # Strict mode makes every argument required, and so makes the model invent those that it was not given.
            return {"type": "function", **tool, "parameters": parameters, "strict": False}
        case "gemini":  # Its `parameters` takes only a part of OpenAPI's dialect.
            return {**tool, "parameters_json_schema": parameters}
        case "bedrock":
            return {"toolSpec": {**tool, "inputSchema": {"json": parameters}}}
    return {**tool, "input_schema" if shape == "anthropic" else "inputSchema": parameters}


def _fields(call: Any) -> Mapping[str, Any]:
    if type(call) is dict or isinstance(call, Mapping):
        return call
    return {name: getattr(call, name) for name in _CALL_FIELDS if hasattr(call, name)}


def read_tool_call(call: Any) -> ToolCall:
    """Reads a mapping or an SDK's object in any of the shapes. A plain `{name, arguments}` is MCP's."""
    fields = _fields(call)
    wrapper = next((key for key in _WRAPPERS if fields.get(key)), None)
    fields = _fields(fields[wrapper]) if wrapper else fields
    kind = fields.get("type")
    shape: Shape
    call_id, holder = None, "arguments"
    if kind in ("custom", "custom_tool_call", "server_tool_use", "mcp_tool_use", "mcp_call"):
        raise ValueError(f"A call of type {quoted(kind)} is not a call to one of your function tools.")
    if wrapper == "toolUse" or "toolUseId" in fields:
        shape, call_id, holder = "bedrock", fields.get("toolUseId"), "input"
    elif wrapper or (kind is None and "args" in fields and "arguments" not in fields):
        shape, call_id, holder = "gemini", fields.get("id"), "args"
        if any(map(fields.get, ("will_continue", "willContinue", "partial_args", "partialArgs"))):
            raise ValueError("This is only a part of a streamed tool call. Put its arguments together first.")
    elif kind == "tool_use":
        shape, call_id, holder = "anthropic", fields.get("id"), "input"
    elif kind == "function_call":
        shape, call_id = "openai-responses", fields.get("call_id")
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
    return ToolCall(
        name, arguments, call_id if isinstance(call_id, str) else None, shape, family, wrapper == "functionCall"
    )


def result_message(call: ToolCall, outcome: Outcome) -> dict[str, Any]:
    """The answer to a call: a message, an input item, a block, a part or a `tools/call` result, by its shape."""
    text, is_error = outcome.as_text(), not outcome.has_result
    if call.shape == "openai":
        return {"role": "tool", "tool_call_id": call.call_id or "", "content": text}
    if call.shape == "gemini":
        part = {"name": call.name, "response": {"error" if is_error else "output": text}}
        key = "functionResponse" if call.camel_case else "function_response"
        return {key: {"id": call.call_id, **part} if call.call_id else part}
    if call.shape == "bedrock":
        status = "error" if is_error else "success"
        return {"toolResult": {"toolUseId": call.call_id or "", "content": [{"text": text}], "status": status}}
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
    for number, tool in enumerate((tool for entry in document for tool in _tools_in(entry)), 1):
        if not isinstance(tool, Mapping) or not isinstance(name := tool.get("name"), str) or not name:
            raise ValueError(f'Tool {number} of the list has no "name".')
        if name in tools:
            raise ValueError(f"The list has two tools named {quoted(name)}.")
        tools[name] = {
            "name": name,
            "description": tool.get("description") or "",
            "input_schema": _first(tool, "inputSchema", "input_schema", "parameters", *_GEMINI_SCHEMAS),
            "output_schema": _first(tool, "outputSchema", "output_schema"),
            "annotations": tool.get("annotations") or {},
        }
    return list(tools.values())


def _tools_in(entry: Any) -> list[Any]:
    if not isinstance(entry, Mapping):
        return [entry]
    if isinstance(declared := _first(entry, "function_declarations", "functionDeclarations"), list):
        return declared
    if isinstance(spec := entry.get("toolSpec"), Mapping) and isinstance(spec.get("inputSchema"), Mapping):
        return [{**spec, "inputSchema": spec["inputSchema"].get("json")}]
    return [entry.get("function", entry)]


def _first(tool: Mapping[str, Any], *keys: str) -> Any:
    return next((tool[key] for key in keys if tool.get(key) is not None), None)
