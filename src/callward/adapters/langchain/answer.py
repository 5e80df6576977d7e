"""Finds the final answer in a model's response, and adds a review's note to it."""

from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.graph.message import push_message


def answer_in(response: ModelResponse[Any]) -> object | None:
    """Its text, or its structured form. None if the run goes on."""
    if response.structured_response is not None:
        return response.structured_response  # type: ignore[no-any-return]
    last = response.result[-1] if response.result else None
    is_final = isinstance(last, AIMessage) and not (last.tool_calls or last.invalid_tool_calls)
    return str(last.text) if last and is_final else None


def with_note(response: ModelResponse[Any], note: str) -> ModelResponse[Any]:
    """The note is streamed too: a message that has been streamed is not sent again when it changes."""
    if not note:
        return response
    *rest, last = response.result
    if last.id:
        push_message(AIMessageChunk(content=note, id=last.id), state_key=None)
    content = last.content + note if isinstance(last.content, str) else [*last.content, {"type": "text", "text": note}]
    return ModelResponse([*rest, last.model_copy(update={"content": content})])
