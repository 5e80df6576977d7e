"""Gives a run the identity that the SDK does not."""

import json
import re
from secrets import token_hex
from typing import Any, NamedTuple

from agents import RunContextWrapper, get_current_trace

from callward.adapters.frameworks import require
from callward.integration import Place

_NOTES = "callward/notes"
_REFERENCE = re.compile(r"\(ref ([0-9a-f]{24})/(.+)\)\Z")

require(RunContextWrapper, "_get_or_create_approval_entry")


class Question(NamedTuple):
    """An approval that was put to a person."""

    tool: str
    operation_id: str
    conversation: str | None


class Run:
    def __init__(self, ctx: RunContextWrapper[Any]) -> None:
        self._ctx = ctx
        # Of all that a tool can reach, only approvals are always restored with a `RunState`. This entry decides none.
        self._notes = notes = ctx._get_or_create_approval_entry(_NOTES).rejection_messages
        # The usage is shared with the agents that this run uses as tools, whose prompts are no turns of the user's.
        outer = vars(ctx.usage).setdefault(_NOTES, notes)
        if not notes:
            conversation = outer.get("conversation") or _referred_to(ctx.turn_input) or token_hex(12)
            notes.update(run=token_hex(8), conversation=conversation, turn=outer.get("turn", ""))
        if outer is notes:
            # A handoff may fold the user's message away, and the turn is then still the same.
            said = next((item for item in reversed(ctx.turn_input) if item.get("role") == "user"), None)
            if said or not notes["turn"]:
                notes["turn"] = f"{notes['run']}/{said and hash(str(said.get('content')))}"

    def locate(self, call_id: str) -> tuple[Place, str | None]:
        """The call's place, and its id qualified by the run: within one, the SDK itself lets no id be reused."""
        ctx, notes = self._ctx, self._notes
        configured = getattr(getattr(ctx, "run_config", None), "group_id", None)
        if group := configured or notes.get("group") or getattr(get_current_trace(), "group_id", None):
            notes["group"] = group
        place = Place(ctx, ctx.context, group or notes["conversation"], notes["turn"])
        return place, call_id and f"{notes['run']}/{call_id}"

    def reference(self, call_id: str) -> str:
        """Ends a result that a later turn must take into account, so that a run with this history is known by it."""
        return "" if "group" in self._notes else f" (ref {self._notes['conversation']}/{call_id})"

    def remember(self, call_id: str, question: Question) -> None:
        self._notes[f"?{call_id}"] = json.dumps(question)

    def take_answer(self, tool: str, call_id: str, *, approved: bool) -> Question | None:
        """The question about this call, if a person has answered it that way. It is given only once."""
        noted = self._notes.get(f"?{call_id}")
        question = Question(*json.loads(noted)) if noted else None
        if not question or question.tool != tool or self._ctx.is_tool_approved(tool, call_id) is not approved:
            return None
        del self._notes[f"?{call_id}"]
        return question

    def asked_about(self) -> list[str]:
        return [key[1:] for key in self._notes if key[0] == "?"]


def _referred_to(history: list[Any]) -> str | None:
    for item in reversed(history):
        output = item.get("output") if isinstance(item, dict) else None
        # Text that a tool merely fetched cannot know the id of the call that fetched it.
        if isinstance(output, str) and (found := _REFERENCE.search(output[-300:])) and found[2] == item.get("call_id"):
            return found[1]
    return None
