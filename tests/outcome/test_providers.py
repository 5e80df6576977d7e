"""The shapes are judged by the providers' own types."""

from types import SimpleNamespace

import botocore.session
import pytest
from anthropic.types import ToolParam, ToolResultBlockParam, ToolUseBlock
from botocore.validate import validate_parameters
from mcp.types import CallToolRequest, CallToolRequestParams, CallToolResult, Tool
from openai.types.chat import (
    ChatCompletionFunctionToolParam,
    ChatCompletionMessageFunctionToolCall,
    ChatCompletionToolMessageParam,
)
from openai.types.responses import FunctionToolParam, ResponseFunctionToolCall
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter

from callward import Caller, Guard
from callward.checks.schema.portable import portable
from callward.outcome.outcome import Outcome
from callward.outcome.providers import ToolCall, read_tool_call, read_tool_list, result_message, tool_list
from callward.outcome.terms import Reason, Status

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
TEXT, PARSED = '{"n": 1}', {"n": 1}
PARAMS = CallToolRequestParams(name="f", arguments=PARSED)
TYPES = {
    "openai": (ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam),
    "openai-responses": (FunctionToolParam, FunctionCallOutput),
    "anthropic": (ToolParam, ToolResultBlockParam),
    "mcp": (Tool, CallToolResult),
}


def through(sdk_type, data):
    """What is left of the data once the SDK's type has read it: a key that it does not know is lost."""
    read = TypeAdapter(sdk_type).validate_python(data)
    return read if isinstance(read, dict) else read.model_dump(by_alias=True, exclude_unset=True)


@pytest.mark.parametrize("shape", TYPES)
def test_a_tool_list_fits_the_sdk_and_reads_back(shape):
    tools = tool_list([("f", "Does it.", SCHEMA), ("g", "", None), ("h", "", True)], shape, portable)
    assert [through(TYPES[shape][0], tool) for tool in tools] == tools
    for document in (tools, {"tools": tools}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}}):
        read = [(tool["name"], tool["description"], tool["input_schema"]) for tool in read_tool_list(document)]
        bare = {"type": "object"} if shape == "mcp" else {"type": "object", "properties": {}}
        assert read == [("f", "Does it.", SCHEMA), ("g", "", bare), ("h", "", bare)]


def test_editing_a_listed_schema_leaves_the_contract_alone():
    tool_list([("f", "", SCHEMA)], "mcp", portable)[0]["inputSchema"]["properties"].clear()
    assert SCHEMA["properties"]


def test_an_unknown_shape_is_named():
    with pytest.raises(ValueError, match="'cohere' is none of openai"):
        tool_list([], "cohere", portable)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (
            ChatCompletionMessageFunctionToolCall(id="c", type="function", function={"name": "f", "arguments": TEXT}),
            ("f", TEXT, "c", "openai"),
        ),
        (
            ResponseFunctionToolCall(id="item", call_id="c", type="function_call", name="f", arguments=TEXT),
            ("f", TEXT, "c", "openai-responses"),
        ),
        (ToolUseBlock(id="c", type="tool_use", name="f", input=PARSED), ("f", PARSED, "c", "anthropic")),
        (CallToolRequest(params=PARAMS), ("f", PARSED, None, "mcp")),
        (PARAMS, ("f", PARSED, None, "mcp")),
    ],
)
def test_a_call_is_read_from_the_sdks_object_or_its_json(call, expected):
    assert read_tool_call(call) == read_tool_call(call.model_dump(by_alias=True)) == ToolCall(*expected)


def test_a_request_id_is_never_a_call_id():
    request = {"jsonrpc": "2.0", "id": "7", "method": "tools/call", "params": {"name": "f"}}
    assert read_tool_call(request) == read_tool_call({"id": "7", "name": "f"}) == ToolCall("f", {}, None, "mcp")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ([], "not a tool call"),
        (None, "not a tool call"),
        ({"method": "tools/list"}, "not a tool call"),
        ({"name": 7}, "is not text"),
        ({"function": None}, "is missing"),
        ({"type": "server_tool_use", "name": "f", "input": {}}, "server_tool_use"),
        ({"name": "f", "kwargs": PARSED}, '"kwargs" where "arguments"'),
        ({"type": "tool_call", "name": "f", "args": PARSED}, '"args" where "arguments"'),
        ({"function_call": {"name": "f", "arguments": TEXT}}, '"arguments" where "args"'),
        ({"functionCall": {"name": "f", "willContinue": True}}, "only a part"),
        ({"toolUse": {"toolUseId": "c", "name": "f", "input": {}, "type": "server_tool_use"}}, "server_tool_use"),
        (SimpleNamespace(text="Hello", function_call=None), "not a tool call"),
    ],
)
def test_what_is_no_call_is_refused_with_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        read_tool_call(call)


@pytest.mark.parametrize("shape", TYPES)
@pytest.mark.parametrize("status", Status)
def test_a_result_message_fits_the_sdk(shape, status):
    outcome = Outcome(status, "f", "en", Reason.TIMEOUT, value="HERE")
    message = result_message(ToolCall("f", {}, "c", shape), outcome)
    assert through(TYPES[shape][1], message) == message
    succeeded = status in ("done", "fallback")
    assert str(message).count("HERE") == succeeded
    if shape in ("anthropic", "mcp"):
        assert message.get("is_error", message.get("isError")) is not succeeded
    if shape != "mcp":
        assert "c" in message.values()


def test_mcp_hints_and_output_schemas_are_read():
    (tool,) = read_tool_list([{"name": "f", "outputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}])
    assert (tool["input_schema"], tool["output_schema"], tool["annotations"]) == (None, SCHEMA, {"readOnlyHint": True})


@pytest.mark.parametrize(
    ("document", "cause"),
    [({"tools": {}}, "not a tool list"), ([{"name": "f"}, 3], "Tool 2"), ([{"name": "f"}] * 2, 'two tools named "f"')],
)
def test_a_faulty_tool_list_is_refused_with_the_cause(document, cause):
    with pytest.raises(ValueError, match=cause):
        read_tool_list(document)


@pytest.mark.parametrize(
    ("call", "field"),
    [
        ({"type": "function_call", "call_id": "c", "name": "delete", "arguments": "{}"}, "namespace"),
        ({"type": "tool_use", "id": "c", "name": "delete", "input": {}}, "toolset_name"),
    ],
)
@pytest.mark.parametrize("form", [dict, SimpleNamespace])
def test_a_call_within_a_namespace_does_not_run_the_tool_of_the_bare_name(call, field, form):
    deleted = []
    with Guard("files") as guard:
        guard.add("delete", effect="idempotent", python=lambda: deleted.append("file"))
        guard.add("mail.delete", effect="idempotent", python=lambda: deleted.append("mail"))
        message, outcome = guard.respond(form(**call, **{field: "calendar"}), Caller("u"))
        assert (outcome.reason, message[field], deleted) == ("unknown_tool", "calendar", [])
        guard.respond(form(**call, **{field: "mail"}), Caller("u"))
        message, _ = guard.respond(form(**call, **{field: None}), Caller("v"))
    assert deleted == ["mail", "file"] and field not in message


def test_a_deferred_tool_is_its_own_namespace():
    call = {"type": "function_call", "call_id": "c", "name": "delete", "namespace": "delete", "arguments": "{}"}
    assert read_tool_call(call).name == "delete"


@pytest.fixture
def shop(tmp_path):
    with Guard("shop", journal=tmp_path / "journal.db") as guard:
        guard.add("f", effect="read", description="Does it.", python=lambda n=0: n + 1, input_schema=SCHEMA)
        yield guard


@pytest.mark.parametrize("id", [{"id": "c"}, {}])
def test_gemini_is_answered_in_the_spelling_of_its_sdk_or_its_rest_api(shop, id):
    """The field names are those of google-genai's types, which cannot be installed beside the benchmarks' peers."""
    declaration = {"name": "f", "description": "Does it.", "parameters_json_schema": SCHEMA}
    assert shop.tools("gemini") == [{"function_declarations": [declaration]}]
    assert read_tool_list(shop.tools("gemini"))[0]["input_schema"] == SCHEMA
    call = {**id, "name": "f", "args": {"n": 41}}
    part = SimpleNamespace(text=None, function_call=SimpleNamespace(**call, will_continue=None))
    for form in (part, part.function_call, {"function_call": call}, call):
        answer = {**id, "name": "f", "response": {"output": "42"}}
        assert shop.respond(form, Caller("u"))[0] == {"function_response": answer}
    message, outcome = shop.respond({"functionCall": {"name": "f", "args": {"n": "x"}}}, Caller("u"))
    assert message == {"functionResponse": {"name": "f", "response": {"error": outcome.for_model}}}


def test_bedrock_is_spoken_to_in_its_own_types(shop):
    use = {"toolUseId": "c", "name": "f", "input": {"n": 41}}
    calls = ({"toolUse": use}, use | {"type": "tool_use"}, use | {"input": {"n": "x"}})
    blocks = [shop.respond(call, Caller("u"))[0] for call in calls]
    assert blocks[0] == {"toolResult": {"toolUseId": "c", "content": [{"text": "42"}], "status": "success"}}
    assert [block["toolResult"]["status"] for block in blocks] == ["success", "success", "error"]
    messages = [{"role": "assistant", "content": [calls[0]]}, {"role": "user", "content": blocks}]
    converse = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    request = {"modelId": "m", "messages": messages, "toolConfig": {"tools": shop.tools("bedrock")}}
    validate_parameters(request, converse.input_shape)
    assert read_tool_list(request["toolConfig"])[0]["input_schema"] == SCHEMA


@pytest.mark.parametrize(
    ("name", "argument", "rejecting"),
    [
        ("a" * 64, "b.c-d", []),
        ("a" * 65, "n", ["openai", "openai-responses", "bedrock"]),
        ("a" * 129, "n", ["openai", "openai-responses", "anthropic", "gemini", "bedrock"]),
        ("files.read", "n", ["openai", "openai-responses", "anthropic", "bedrock"]),
        ("2fa", "n", ["gemini"]),
        ("search", "$filter", ["anthropic"]),
    ],
)
def test_a_name_that_the_provider_rejects_is_an_error_that_names_the_tool(shop, name, argument, rejecting):
    shop.add(name, effect="read", python=lambda **args: 1, input_schema={"properties": {argument: {}}})
    for shape in (*TYPES, "gemini", "bedrock"):
        if shape in rejecting:
            with pytest.raises(ValueError, match=f'The tool "{name}" cannot be listed for {shape}'):
                shop.tools(shape)
        else:
            assert [tool["name"] for tool in read_tool_list(shop.tools(shape))] == ["f", name]
