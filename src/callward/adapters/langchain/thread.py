"""Reads a call's conversation, turn and model message from a graph's state."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from callward import Caller, NextStep
from callward.integration import OUTCOME_META, Place

_CONVERSATION = "callward/conversation"
_TURN = "callward/turn"


class Thread:
    def __init__(self, request: ToolCallRequest) -> None:
        state, runtime, call_id = request.state, request.runtime, request.tool_call["id"]
        held = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
        self._messages: Sequence[Any] = held if isinstance(held, list) else ()
        self._asked_as = call_id
        self._message: AIMessage | None = None
        turn: int | str | None = None
        for position in range(len(self._messages) - 1, -1, -1):
            message = self._messages[position]
            kind = getattr(message, "type", None)
            if kind == "human" or kind == "HumanMessageChunk":
                turn = message.id or position
                break
            if self._message is None:
                if kind == "ai" or kind == "AIMessageChunk":
                    self._message = message
            elif kind == "tool" and (turn := message.response_metadata.get(_TURN)) is not None:
                break

        # A step's checkpoint id is the same when the step is retried or resumed, and differs between steps.
        step = runtime.execution_info.checkpoint_id if runtime.execution_info else uuid4().hex
        asker = self._message
        qualifier = asker and call_id in [one["id"] for one in asker.tool_calls] and asker.id
        self.call_id = f"{qualifier or step}/{call_id}" if call_id else None

        thread_id = runtime.config.get("configurable", {}).get("thread_id")
        self._is_named = thread_id is not None
        conversation = str(thread_id) if self._is_named else self._inherited() or step
        user = runtime.server_info and runtime.server_info.user
        self.place = Place(runtime, runtime.context, conversation, turn, Caller(user.identity) if user else None)

    def mark(self, answer: ToolMessage) -> None:
        """So that the turn outlives a summary of the user's message, and a history with no thread stays one."""
        answer.response_metadata[_TURN] = self.place.turn
        if not self._is_named:
            answer.response_metadata[_CONVERSATION] = self.place.conversation

    def raw_arguments(self) -> str | None:
        """The call's raw text, if the provider kept it."""
        if self._message is None or not self._asked_as:
            return None
        content = self._message.content
        blocks = content if isinstance(content, list) else ()
        for raw in (*(self._message.additional_kwargs.get("tool_calls") or ()), *blocks):
            if isinstance(raw, dict) and self._asked_as in (raw.get("id"), raw.get("call_id")):
                text = (raw.get("function") or raw).get("arguments") or raw.get("partial_json")
                if isinstance(text, str):
                    return text
        return None

    def was_told_to_stop(self) -> bool:
        """True too where the state has no `messages` to tell by."""
        for message in reversed(self._messages):
            if isinstance(message, HumanMessage):
                return False
            if isinstance(message, ToolMessage) and stop_message(message.response_metadata):
                return True
        return not self._messages

    def _inherited(self) -> str | None:
        for message in reversed(self._messages):
            if getattr(message, "type", None) == "tool" and (found := message.response_metadata.get(_CONVERSATION)):
                return str(found)
        return None


def stop_message(meta: object) -> str | None:
    """What to tell the user, if this is the metadata of a result that ends the run."""
    fields = meta.get(OUTCOME_META) if isinstance(meta, dict) else None
    return fields["for_user"] if isinstance(fields, dict) and fields.get("next_step") == NextStep.STOP else None
