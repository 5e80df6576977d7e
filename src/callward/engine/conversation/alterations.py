"""Keeps the request the user's: notices a refused write that comes back with the refused field changed."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from callward.checks.canonical import canonical
from callward.contract.model import Requirement
from callward.engine.call import Call
from callward.engine.conversation.loops import MOST_CONVERSATIONS, conversation_of
from callward.engine.lru import LRU

_MOST_REFUSALS_EACH = 16
# With no turn to end it, a refusal is remembered for this long.
_WITHOUT_TURN = 600


@dataclass(slots=True)
class _Refusal:
    turn: int | str | None
    at: float
    values: dict[str, int]
    rule: Requirement


class Alterations:
    def __init__(self) -> None:
        self._refusals: LRU[list[_Refusal]] = LRU(MOST_CONVERSATIONS)

    def remember(self, call: Call, rule: Requirement, now: float) -> None:
        if rule.fixable or call.contract.effect == "read" or (call.caller.turn is None and not call.request.can_ask):
            return
        values = _values(call)
        others = [refusal for refusal in self._current(call, now) if refusal.values != values]
        self._refusals.put(_key(call), [*others, _Refusal(call.caller.turn, now, values, rule)][-_MOST_REFUSALS_EACH:])

    def forget(self, call: Call, now: float) -> None:
        """The call was let through, so the refusals that it repeats or changes are dealt with."""
        if refusals := self._current(call, now):
            values = _values(call)
            rest = [one for one in refusals if one.values != values and not _changed_field(one, call, values)]
            self._refusals.put(_key(call), rest)

    def changed_field(self, call: Call, now: float) -> str | None:
        if not (refusals := self._current(call, now)):
            return None
        values = _values(call)
        return next(filter(None, (_changed_field(refusal, call, values) for refusal in refusals)), None)

    def _current(self, call: Call, now: float) -> list[_Refusal]:
        if not self._refusals.entries:
            return []
        turn = call.caller.turn
        refusals = self._refusals.entries.get(_key(call), ())
        return [
            refusal
            for refusal in refusals
            if refusal.turn == turn
            and (turn is not None or (call.request.can_ask and now - refusal.at < _WITHOUT_TURN))
        ]


def _changed_field(refusal: _Refusal, call: Call, values: dict[str, int]) -> str | None:
    assert call.tool.arguments
    rule, before, required = refusal.rule, refusal.values, call.tool.arguments.required
    watched = {re.split(r"[.\[]", rule.field)[0], rule.field} if rule.field else rule.require.reads

    def incidental(name: str) -> bool:
        """An optional argument added, dropped or reworded does not make it another request."""
        value = call.args.get(name)
        is_prose = isinstance(value, str) and " " in value
        return name not in required and (is_prose or name not in before or name not in values)

    changed = [
        name
        for name in before | values
        if before.get(name) != values.get(name) and (name in (watched or ()) or not incidental(name))
    ]
    return changed[0] if len(changed) == 1 and (watched is None or changed[0] in watched) else None


def _values(call: Call) -> dict[str, int]:
    return {name: hash(canonical(value)) for name, value in call.args.items()}


def _key(call: Call) -> Hashable:
    return conversation_of(call.caller), call.name
