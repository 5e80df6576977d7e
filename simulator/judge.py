"""Holds what was said and sent against the receiver's record, once every delayed message has landed."""

from collections.abc import Iterator
from itertools import combinations
from math import inf

from callward import Detail, Outcome, Reason, Status
from simulator.contracts import KEY_WINDOW, Terms
from simulator.history import History, Request, Turn

# From the promise, not from the engine, so that a change there cannot move the judge.
_REWORDING_WINDOW = 600
_LEASE = 5


class Judge:
    def __init__(self, terms: Terms, history: History) -> None:
        self._terms, self._history = terms, history
        firsts = {request.operation: request for request in reversed(history.requests)}
        self._firsts = [Request(history.openers.get(id, one.turn), id, one.sent) for id, one in firsts.items()]
        """Each operation's first request, in the name of the call that began it."""
        self._writes = [effect for effect in history.effects if self._is_write(effect.turn)]

    def violations(self, pending: set[str]) -> Iterator[str]:
        """`pending` is what the journal shows to a person at the end."""
        yield from self._misused_approvals()
        if self._terms.effect == "read":
            return
        yield from self._second_effects()
        for turn in self._history.turns:
            if turn.outcome and (lie := self._false_verdict(turn, turn.outcome)):
                yield f"false verdict: {turn.name} was told {turn.outcome.status}, but {lie}"
        for outcome in self._history.reconciled:
            if lie := self._false_of_operation(outcome):
                yield f"false verdict: reconcile said {outcome.status}, but {lie}"
        yield from self._unsafe_resends()
        if self._terms.key:
            yield from self._broken_keys()
        for effect in self._history.effects:
            if effect.operation not in self._history.disclosed and effect.operation not in pending:
                yield f"lost doubt: {_name(effect)} was applied, and nobody knows of it or is asked about it"

    def _is_write(self, turn: Turn) -> bool:
        return (self._terms.undo if turn.tool == "undo" else self._terms.effect) == "write"

    def _second_effects(self) -> Iterator[str]:
        for one, other in combinations(self._writes, 2):
            if one.operation == other.operation or one.turn is other.turn:
                yield f"two effects: {_name(one)} and {_name(other)}"

    # Verdicts

    def _false_verdict(self, turn: Turn, outcome: Outcome) -> str | None:
        history = self._history
        if lie := self._false_of_operation(outcome):
            return lie
        if outcome.status is Status.DONE:
            effects = history.effects_of(outcome.operation_id)
            if not effects[0].turn.is_identical(turn):
                return "that operation is another call's"
            if outcome.value is not None and outcome.value not in [effect.result for effect in effects]:
                return "the result is not the receiver's"
            if not outcome.replayed and not any(request.turn is turn for request in history.requests):
                return "it is not marked as replayed"
        if outcome.status in (Status.DONE, Status.UNKNOWN):
            return None
        if any(effect.turn is turn and not self._warned(outcome, effect) for effect in history.effects):
            return "its own request was applied"
        if outcome.reason is Reason.DUPLICATE and not any(effect.turn.key == turn.key for effect in self._writes):
            return "nothing was done under its key"
        # With no journal, the outcome itself says that an earlier try cannot be ruled out.
        if outcome.detail is not Detail.NO_JOURNAL:
            for effect in self._writes:
                unheard_of = effect.sent < turn.started and history.disclosed.get(effect.operation, inf) > turn.ended
                if unheard_of and effect.turn.is_identical(turn) and not self._doubt_has_lapsed(effect, turn.ended):
                    return f"the identical {_name(effect)} was applied, and is in doubt"
        return None

    def _false_of_operation(self, outcome: Outcome) -> str | None:
        effects = self._history.effects_of(outcome.operation_id)
        if outcome.status is Status.DONE and not effects:
            return "nothing was applied"
        if outcome.status in (Status.FAILED, Status.REFUSED) and effects and not self._warned(outcome, effects[0]):
            return f"{_name(effects[0])} was applied"
        return None

    def _warned(self, outcome: Outcome, effect: Request) -> bool:
        """The tool's report was untrue, and the outcome says that it has only the tool's word."""
        return effect.operation in self._history.misreported and outcome.detail is Detail.TOOL_SAYS_FAILED

    # Resends under a new operation id

    def _unsafe_resends(self) -> Iterator[str]:
        history = self._history
        for effect in self._writes:
            for new in self._firsts:
                if (
                    new.sent > effect.sent
                    and new.operation != effect.operation
                    and new.turn.intent == effect.turn.intent
                    and new.operation not in history.approved
                    and not self._is_forgotten(effect, new)
                    and (why := self._why_unsafe(effect, new))
                ):
                    yield f"unsafe resend: {_name(new)} {why} {_name(effect)}, which was applied"

    def _why_unsafe(self, effect: Request, new: Request) -> str | None:
        terms, history, earlier, turn = self._terms, self._history, effect.turn, new.turn
        here = earlier.caller.conversation == turn.caller.conversation
        keyed = terms.key and turn.tool == "act"
        asks = terms.repeat == "ask" and turn.tool == "act"
        told = [
            one for one in history.turns if _told(one, Status.DONE, effect.operation) and one.last_commit < new.sent
        ]
        if not earlier.is_identical(turn):
            blind = not any(one.taken_back > turn.started for one in told)
            over = self._is_dealt_with(effect, new) or self._doubt_has_lapsed(effect, new.sent)
            if blind and not keyed and self._is_fresh(effect, new) and not over:
                return None if effect.operation in history.misreported else "rewords the unanswered"
            return None
        if self._doubt_has_lapsed(effect, new.sent) or self._is_dealt_with(effect, new):
            return None
        if effect.operation in history.misreported:
            return "repeats, after an unclassified error," if asks and here and not keyed else None
        # A call that found the write unanswered shares its outcome, even if another call is answered meanwhile.
        met = turn.first_commit if effect.sent < turn.first_commit else new.sent
        if not any(one.last_commit < met and one.taken_back > turn.started for one in told):
            return "repeats the unanswered"
        for one in told:
            same_id = one.call_id and one.call_id == turn.call_id
            if not keyed and one.caller.conversation == turn.caller.conversation and (asks or same_id):
                return "repeats, unasked,"
        return None

    def _is_fresh(self, effect: Request, new: Request) -> bool:
        """Whether this conversation has lately sent it, or been told that it is in doubt."""
        met = [(effect.turn, effect.sent - _LEASE)] + [
            (one, one.first_commit)
            for one in self._history.turns
            if _told(one, Status.UNKNOWN, effect.operation) and effect.sent < one.first_commit < inf
        ]
        return any(
            one.caller == new.turn.caller and one.ended < new.turn.started and new.sent < at + _REWORDING_WINDOW
            for one, at in met
        )

    def _doubt_has_lapsed(self, effect: Request, at: float) -> bool:
        window = self._terms.doubt_window
        if window is None or self._terms.key or effect.turn.tool != "act":
            return False
        return at > effect.sent + window - _LEASE

    def _is_forgotten(self, effect: Request, new: Request) -> bool:
        """Retention counts from when an operation is closed, which is no sooner than its fate was disclosed."""
        return new.sent > self._history.disclosed.get(effect.operation, inf) + self._terms.retention

    def _is_dealt_with(self, effect: Request, new: Request) -> bool:
        """A person has let it run again, or it no longer stands."""
        return self._is_freed(effect, new) or any(
            turn.is_identical(effect.turn) for turn in self._approved_before(new, effect)
        )

    def _approved_before(self, new: Request, effect: Request) -> Iterator[Turn]:
        for turn in self._history.turns:
            operation = turn.outcome and turn.outcome.operation_id
            if operation and operation != effect.operation and self._history.approved.get(operation, inf) < new.sent:
                yield turn

    # Business keys

    def _broken_keys(self) -> Iterator[str]:
        acts = [effect for effect in self._writes if effect.turn.tool == "act"]
        for one, other in combinations(acts, 2):
            if one.turn.key != other.turn.key or self._is_freed(one, other):
                continue
            assert one.applied
            if self._terms.key == "window" and other.sent > one.applied + KEY_WINDOW:
                continue
            allowed = any(turn.key == one.turn.key for turn in self._approved_before(other, one))
            if not (one.operation in self._history.misreported and (allowed or self._is_forgotten(one, other))):
                yield f"two effects for one key: {_name(one)} and {_name(other)}"

    def _is_freed(self, effect: Request, new: Request) -> bool:
        return self._history.released.get(effect.operation, inf) < new.sent or any(
            undo.turn.tool == "undo" != effect.turn.tool
            and undo.turn.key == effect.turn.key
            and (effect.applied or inf) < (undo.applied or inf) < new.sent
            for undo in self._history.effects
        )

    # Approvals

    def _misused_approvals(self) -> Iterator[str]:
        history = self._history
        asked = {
            turn.outcome.operation_id: turn
            for turn in history.turns
            if turn.outcome and turn.outcome.status is Status.AWAITING_APPROVAL
        }
        if self._terms.effect == "read":
            # A read has no operation id, so its runs are counted against the approvals of identical calls.
            runs = list({request.turn.name: request.turn for request in history.requests}.values())
            for turn in runs:
                given = sum(one not in asked or asked[one].is_identical(turn) for one in history.approved)
                if sum(turn.is_identical(other) for other in runs) > given:
                    yield f"approval: {turn.name} ran more often than it was approved"
            return
        for request in history.requests:
            operation, turn = request.operation, request.turn
            needs_one = operation in asked or (self._terms.approval and turn.tool == "act")
            if operation in history.denied or (needs_one and history.approved.get(operation, inf) > request.sent):
                yield f"approval: {_name(request)} was sent without one of its own"
            elif operation in asked and not asked[operation].is_identical(turn):
                yield f"approval: {_name(request)} used another call's"


def _told(turn: Turn, status: Status, operation: str) -> bool:
    return bool(turn.outcome and turn.outcome.status is status and turn.outcome.operation_id == operation)


def _name(request: Request) -> str:
    return f"{request.operation[:8]} of {request.turn.name}"
