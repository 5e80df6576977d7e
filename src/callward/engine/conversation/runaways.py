"""Notices a model that goes round in circles, though each of its calls would pass. Each process counts by itself."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from callward.checks.canonical import canonical
from callward.contract.caller import Caller
from callward.engine.call import Call
from callward.engine.lru import LRU
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Status

MOST_CONVERSATIONS = 10_000
MOST_IDENTICAL_WRITES = 5
MOST_IDENTICAL_READS = 100
MOST_IDENTICAL_REFUSALS = 5
MOST_FAILURES = 20
MINUTE = 60.0


@dataclass(slots=True)
class _Streak:
    """What one conversation has done in a row."""

    turn: int | str | None
    last_at: float
    call: Hashable = None
    answer: Hashable = None
    """The last refusal's reason, or the last read's reply."""
    repeats: int = 0
    writes: deque[float] = field(default_factory=lambda: deque(maxlen=MOST_IDENTICAL_WRITES))
    failed_tools: list[str] = field(default_factory=list)
    stopped: dict[str, float] = field(default_factory=dict)
    """Since when each stopped tool has rested."""
    is_outage: bool = False
    """The last failure was one that passes with time."""


def conversation_key(caller: Caller) -> Hashable:
    return caller.tenant, caller.id, caller.conversation


class Runaways:
    def __init__(self, conversations: int = MOST_CONVERSATIONS) -> None:
        self._streaks: LRU[_Streak] = LRU(conversations)

    def begin_turn(self, caller: Caller) -> None:
        self._streaks.drop(conversation_key(caller))

    def is_stopped(self, call: Call) -> bool:
        streak = self._streaks.entries.get(conversation_key(call.caller))
        if not streak or call.name not in streak.stopped or streak.turn != call.caller.turn:
            return False
        if streak.turn is None and call.started > streak.stopped.get(call.name, 0) + MINUTE:
            streak.stopped.pop(call.name, None)
            return False
        if not streak.is_outage:  # Steady traffic must not keep a tool stopped after its service is back.
            streak.stopped[call.name] = call.started
        return True

    def repeats_a_write(self, call: Call) -> bool:
        """Whether it has just been done, again and again."""
        streak = self._streaks.entries.get(conversation_key(call.caller))
        times = list(streak.writes) if streak and streak.turn == call.caller.turn else []
        is_quick = len(times) == MOST_IDENTICAL_WRITES and call.started < times[0] + MINUTE
        return bool(streak and is_quick and streak.call == _spelling(call))

    def watch(self, call: Call, outcome: Outcome, now: float) -> Outcome:
        """Sees every outcome on its way to the model."""
        streak, status = self._streak(call.caller, now), outcome.status
        if outcome.detail is Detail.RUNAWAY:
            return outcome
        spelling = _spelling(call) if outcome.write and outcome.stage not in ("tool", "format") else _text(call)
        if streak.call != spelling:
            streak.call, streak.answer, streak.repeats = spelling, None, 0
            streak.writes.clear()
        if status is Status.REFUSED or status is Status.FAILED:
            return _count_failure(streak, call, outcome, now)
        streak.failed_tools.clear()
        if status is not Status.DONE:
            streak.answer, streak.repeats = None, 0
        elif outcome.write:
            streak.answer, streak.repeats = None, 0
            if not outcome.replayed:
                streak.writes.append(now)
        elif not call.tool.may_repeat and _count_read(streak, outcome) >= MOST_IDENTICAL_READS:
            streak.stopped[call.name], streak.repeats, streak.is_outage = now, 0, False
            return replace(outcome, next_step=NextStep.STOP)
        return outcome

    def _streak(self, caller: Caller, now: float) -> _Streak:
        key = conversation_key(caller)
        streak = self._streaks.entries.get(key)
        if not streak or streak.turn != caller.turn or (streak.turn is None and now > streak.last_at + MINUTE):
            self._streaks.put(key, streak := _Streak(caller.turn, now))
        streak.last_at = now
        return streak


def _count_read(streak: _Streak, outcome: Outcome) -> int:
    """A first reply is not hashed: most reads are never repeated."""
    reply = hash(repr(outcome.value)) if streak.repeats else None
    is_same = streak.answer is None or streak.answer == reply
    streak.answer, streak.repeats = reply, streak.repeats + 1 if is_same else 1
    return streak.repeats


def _count_failure(streak: _Streak, call: Call, outcome: Outcome, now: float) -> Outcome:
    reason = outcome.reason if outcome.status is Status.REFUSED else None
    streak.answer, streak.repeats = reason, streak.repeats + 1 if reason and streak.answer is reason else 1
    streak.failed_tools.append(call.name[:128])
    if stops := len(streak.failed_tools) >= MOST_FAILURES:
        streak.is_outage = outcome.next_step is NextStep.TRY_LATER
        streak.stopped.update(dict.fromkeys(streak.failed_tools, now))
        del streak.failed_tools[0]
        for oldest in list(streak.stopped)[: -10 * MOST_FAILURES]:  # A model can make up any number of names.
            streak.stopped.pop(oldest, None)
    return replace(outcome, next_step=NextStep.STOP) if stops or streak.repeats >= MOST_IDENTICAL_REFUSALS else outcome


def _spelling(call: Call) -> Hashable:
    return call.name, hash(canonical(call.args))


def _text(call: Call) -> Hashable:
    text = call.request.arguments
    return call.name, hash(text if isinstance(text, str | bytes) else None)
