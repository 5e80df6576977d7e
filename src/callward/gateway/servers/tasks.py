"""Follows a call that the server runs as a task, to its end."""

import asyncio

from callward import Reason
from callward.gateway.protocol import wire
from callward.gateway.protocol.wire import Json, section
from callward.gateway.servers.exchange import Answer
from callward.gateway.servers.link import Link
from callward.integration import Fault

EXTENSION = "io.modelcontextprotocol/tasks"


def task_id(result: Json) -> str | None:
    handle = result if result.get("resultType") == "task" else section(result, "task")
    found = handle.get("taskId")
    return found if type(found) is str and "content" not in result else None


def cancelled() -> Fault:
    """The work was broken off, which does not undo it, and is no passing trouble that a retry should follow."""
    return Fault("exception", text="The task was cancelled.")


async def final_answer(link: Link, handle: Json, meta: Json) -> Answer:
    """What the task ends in. Whatever went wrong on the way, the task had begun, so nothing counts as a rejection."""
    asking: Json = {"taskId": task_id(handle)}
    if wire.VERSION in meta:
        asking["_meta"] = wire.own_meta(meta, {"extensions": {EXTENSION: {}}})
        state = section(await link.request("tasks/get", asking), "result")
        while state.get("status") in ("working", "input_required"):
            wait = state.get("pollIntervalMs")
            await asyncio.sleep(min(max(wait, 50), 60_000) / 1000 if type(wait) is int else 1)
            state = section(await link.request("tasks/get", asking), "result")
    else:
        answer = await link.request("tasks/result", asking)
        state = {} if isinstance(answer, Fault) else answer
    if section(state, "result"):
        return {"result": state["result"]}
    if error := section(state, "error"):
        return {"error": {**error, "code": wire.INTERNAL_ERROR}}
    return cancelled() if state.get("status") == "cancelled" else Fault("lost", Reason.CONNECTION)
