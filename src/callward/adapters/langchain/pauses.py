"""
Approvals as LangGraph interrupts.

`interrupt()` pairs answers with questions by their order within a node. A tool node's calls run side by side, so one
call could take another's yes. Ours bear the operation's id instead, and take no part in that count.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
    NULL_TASK_ID,
)
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Interrupt

from callward import Outcome

_DECISIONS = {"approve": True, "reject": False}


class Pauses:
    def __init__(self, request: ToolCallRequest) -> None:
        self._call_id, self._info = request.tool_call["id"], request.runtime.execution_info
        self._conf = request.runtime.config.get("configurable", {})
        saver = self._conf.get(CONFIG_KEY_CHECKPOINTER)
        self.saver: BaseCheckpointSaver[Any] | None = saver if isinstance(saver, BaseCheckpointSaver) else None

    def resumed_from(self) -> RunnableConfig | None:
        """The checkpoint that holds this step's questions, if the run was resumed with an answer."""
        conf, info = self._conf, self._info
        if not (self.saver and info):
            return None
        if not conf.get(CONFIG_KEY_RESUME_MAP) and conf[CONFIG_KEY_SCRATCHPAD].get_null_resume(False) is None:
            return None
        graph = info.checkpoint_ns.rpartition("|")[0]
        return {"configurable": {**conf, "checkpoint_ns": graph, "checkpoint_id": info.checkpoint_id}}

    def answers(self, checkpoint: CheckpointTuple | None) -> Iterator[tuple[str, bool, str]]:
        """The operation that this call last showed to a person, with their clear answer and their name."""
        for asked in self._questions(checkpoint):
            by_id = self._conf.get(CONFIG_KEY_RESUME_MAP)
            answer = by_id.get(asked.id) if by_id else self._conf[CONFIG_KEY_SCRATCHPAD].get_null_resume(True)
            fields = answer if isinstance(answer, Mapping) else {}
            approved = answer if isinstance(answer, bool) else _DECISIONS.get(str(fields.get("type")))
            if approved is not None:
                yield asked.value["operation_id"], approved, fields.get("by") or "a person (in LangGraph)"

    def question(self, outcome: Outcome, args: dict[str, Any]) -> GraphInterrupt:
        """In the shape that LangChain's own human-in-the-loop middleware uses for one call."""
        assert outcome.operation_id
        value = {
            "type": "tool_approval",
            "tool_call_id": self._call_id,
            "name": outcome.tool,
            "args": args,
            "description": outcome.for_user,
            "operation_id": outcome.operation_id,
        }
        return GraphInterrupt((Interrupt(value, id=outcome.operation_id.replace("-", "")),))

    def spent_answer(self) -> tuple[RunnableConfig, list[tuple[str, None]], str] | None:
        """The write that blanks an answer given without an id. LangGraph would offer it to the next question too."""
        if not (checkpoint_id := self._conf.get("checkpoint_map", {}).get("")):
            return None
        root = {"checkpoint_ns": "", "checkpoint_id": checkpoint_id}
        return {"configurable": {**self._conf, **root}}, [(RESUME, None)], NULL_TASK_ID

    def _questions(self, checkpoint: CheckpointTuple | None) -> Iterator[Interrupt]:
        assert self._info
        for task, channel, written in (checkpoint and checkpoint.pending_writes) or ():
            if task == self._info.task_id and channel == INTERRUPT:
                for asked in written:
                    value = asked.value if isinstance(asked.value, dict) else {}
                    is_ours = str(value.get("operation_id")).replace("-", "") == asked.id
                    if is_ours and value.get("tool_call_id") == self._call_id:
                        yield asked
