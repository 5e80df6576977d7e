"""Holds a call that has just failed, and stops a model that keeps repeating a refused one."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from callward.checks.canonical import canonical
from callward.contract.caller import Caller, plain_attributes
from callward.engine.call import Call
from callward.engine.lru import LRU
from callward.outcome.outcome import Outcome
from callward.outcome.terms import ABOUT_ACCESS, TRANSIENT, NextStep, Reason, Status

HOLD_FOR = 60.0
TOOL_ERRORS_BEFORE_HOLD = 3
REFUSALS_BEFORE_STOP = 5
MOST_CONVERSATIONS = 10_000
_MOST_HOLDS_EACH = 64
_IDS = r"(?i)\bid\W+\S+|\S*[\d_-]\S*"


@dataclass(slots=True)
class Hold:
    reason: Reason
    next_step: NextStep
    until: float
    attributes: object
    signature: int
    failures: int


@dataclass(slots=True)
class _Conversation:
    holds: dict[Hashable, Hold] = field(default_factory=dict)
    last_refusal: Hashable = None
    refusals: int = 0


def conversation_of(caller: Caller) -> Hashable:
    return caller.tenant, caller.id, caller.conversation


class Loops:
    def __init__(self) -> None:
        self._conversations: LRU[_Conversation] = LRU(MOST_CONVERSATIONS)
        self._signed_out: LRU[Hold] = LRU(MOST_CONVERSATIONS)

    def hold_on(self, call: Call, now: float) -> Hold | None:
        if not self._conversations.entries:
            return None
        caller = call.caller
        hold = self._signed_out.entries.get((caller.tenant, caller.id, call.name))
        if hold and _stands(hold, caller, now):
            return hold
        conversation = self._conversations.entries.get(conversation_of(caller))
        hold = conversation.holds.get(_fingerprint(call)) if conversation and conversation.holds else None
        if hold and hold.reason is Reason.TOOL_ERROR and hold.failures < TOOL_ERRORS_BEFORE_HOLD:
            return None
        return hold if hold and _stands(hold, caller, now) else None

    def count_failure(self, call: Call, outcome: Outcome, now: float) -> None:
        assert outcome.reason
        caller, fingerprint = call.caller, _fingerprint(call)
        holds = self._enter(caller).holds
        signature = hash((outcome.reason, re.sub(_IDS, "", outcome.report or "")))
        earlier = holds.pop(fingerprint, None)
        failures = earlier.failures + 1 if earlier and earlier.signature == signature and earlier.until > now else 1
        # With attempts left, only the receiver's request for a rest ended the call, and the model was told how long.
        rests = outcome.retry_after and outcome.reason in TRANSIENT and call.attempts < call.contract.attempts
        until = now + max(0 if rests else HOLD_FOR, outcome.retry_after or 0)
        hold = Hold(outcome.reason, outcome.next_step, until, plain_attributes(caller), signature, failures)
        holds[fingerprint] = hold
        for oldest in list(holds)[:-_MOST_HOLDS_EACH]:
            holds.pop(oldest, None)
        if outcome.reason is Reason.UNAUTHENTICATED:
            self._signed_out.put((caller.tenant, caller.id, call.name), hold)

    def begin_turn(self, caller: Caller) -> None:
        if conversation := self._conversations.entries.get(conversation_of(caller)):
            conversation.last_refusal = None

    def watch(self, call: Call, outcome: Outcome) -> Outcome:
        """Sees every outcome on its way to the model."""
        if outcome.status is Status.REFUSED and outcome.reason:
            return self._count_refusal(call, outcome)
        if self._conversations.entries and (
            conversation := self._conversations.entries.get(conversation_of(call.caller))
        ):
            conversation.last_refusal = None
            if conversation.holds and outcome.status is Status.DONE:
                _lift_holds(conversation, call, outcome)
        return outcome

    def _count_refusal(self, call: Call, outcome: Outcome) -> Outcome:
        conversation = self._enter(call.caller)
        parsed = outcome.stage not in ("tool", "format")
        refusal = (_fingerprint(call) if parsed else _raw_fingerprint(call), outcome.reason, call.caller.turn)
        conversation.refusals = conversation.refusals + 1 if refusal == conversation.last_refusal else 1
        conversation.last_refusal = refusal
        return replace(outcome, next_step=NextStep.STOP) if conversation.refusals >= REFUSALS_BEFORE_STOP else outcome

    def _enter(self, caller: Caller) -> _Conversation:
        key = conversation_of(caller)
        conversation = self._conversations.touch(key)
        if conversation is None:
            self._conversations.put(key, conversation := _Conversation())
        return conversation


def _lift_holds(conversation: _Conversation, call: Call, success: Outcome) -> None:
    conversation.holds.pop(_fingerprint(call), None)
    if success.write and not success.replayed:
        conversation.holds = {
            key: hold for key, hold in conversation.holds.copy().items() if hold.reason in ABOUT_ACCESS
        }


def _stands(hold: Hold, caller: Caller, now: float) -> bool:
    return hold.until > now and hold.attributes == plain_attributes(caller)


def _fingerprint(call: Call) -> int:
    return hash((call.name, canonical(call.args)))


def _raw_fingerprint(call: Call) -> int:
    text = call.request.arguments
    return hash((call.name, text if isinstance(text, str | bytes) else None))
