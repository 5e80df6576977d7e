"""An outcome as the response to `tools/call`."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from callward import NextStep, Outcome, Reason, Status
from callward.gateway.protocol import wire
from callward.gateway.protocol.wire import Json, section
from callward.gateway.servers.backend import Visit, is_tool_result, text_of
from callward.integration import Answer

Verdict: TypeAlias = tuple[Json, Outcome | None]
"""A `result` or an `error` for the client, and the outcome that it tells of."""
_UNQUOTED = (Reason.UNAUTHENTICATED, Reason.BAD_REPLY)


def done_write(outcome: Outcome) -> str | None:
    return outcome.operation_id if outcome.status is Status.DONE else None


def success(outcome: Outcome, *, from_server: bool, promises_structure: bool) -> Json:
    value = outcome.value
    if from_server and is_tool_result(value):
        result: Json = {**value, "content": value.get("content") or []}
        if outcome.status == Status.FALLBACK or outcome.replayed or outcome.next_step == "stop":
            result["content"] = [_text(outcome.for_model), *result["content"]]
    else:
        result = {"content": [_text(outcome.as_text())]}
        if type(value) is dict:
            result["structuredContent"] = value
    if promises_structure and "structuredContent" not in result:
        # Clients throw away a success that lacks the promised structure, and the model would learn nothing.
        result["isError"] = True
    return result


def failure(answer: Answer, visit: Visit, advice: str | None) -> Json:
    outcome = answer.outcome
    if answer.is_ordinary_error and outcome.next_step is not NextStep.STOP and outcome.reason not in _UNQUOTED:
        own = section(visit.response, "result")
        if text_of(own) and answer.redact(whole := wire.encode(own).decode()) == whole:
            return {**own, "isError": True}
    content: list[Json] = []
    if visit.response and outcome.reason not in _UNQUOTED:
        content += _servers_words(visit.response, answer.redact)
    if not (content and answer.is_ordinary_error):
        content.insert(0, _text(outcome.for_model))
    elif outcome.next_step is NextStep.STOP:
        content.append(_text(outcome.for_model))
    if advice:
        content.append(_text(advice))
    return {"content": content, "isError": True}


def as_sent(response: Json, answer: Answer) -> Json:
    """An observed call's response is the server's own. Only a result's `_meta`, which no model sees, gains a key."""
    if response.get("error") is not None:
        return {"error": response["error"]}
    result = response.get("result")
    if type(result) is dict:
        result = {**result, "_meta": {**section(result, "_meta"), **answer.metadata}}
    return {"result": result}


def stamped(result: Json, answer: Answer, *, stateless: bool) -> Json:
    result["_meta"] = {**section(result, "_meta"), **answer.metadata}
    if stateless:
        result["resultType"] = "complete"
    return result


def error_for_client(outcome: Outcome, visit: Visit) -> Json | None:
    """The server's error, if it is about the client's side of the protocol, which no model can mend."""
    error = section(visit.response, "error")
    code = error.get("code")
    about_responses = code == wire.INVALID_PARAMS and "inputResponses" in visit.extras
    if outcome.status == Status.FAILED and type(code) is int and (code in wire.FOR_THE_CLIENT or about_responses):
        return error
    return None


def _servers_words(response: Json, redact: Callable[[str], str]) -> Iterator[Json]:
    result = section(response, "result")
    texts: list[Any] = [section(response, "error").get("message")]
    if result.get("structuredContent") is not None and not text_of(result):
        texts.append(wire.encode(result["structuredContent"]).decode())
    yield from (_text(redact(text)) for text in texts if text and type(text) is str)
    for block in result.get("content") or ():
        # A link or an embedded file becomes text: with its address redacted it would be no valid block.
        text = block.get("text") or section(block, "resource").get("text") or block.get("uri")
        if type(text) is str:
            yield _text(redact(text))
        elif block["type"] in ("image", "audio"):
            yield block


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
