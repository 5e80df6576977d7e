"""Who acts: a model that calls, a person who decides, and an operator's chores."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from callward import Caller, DecisionError, JournalError, Outcome, Status
from callward.engine import procedure
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.operations import retention
from callward.engine.operations.reconcile import reconcile
from callward.engine.operations.records import State
from callward.engine.people import decisions
from callward.engine.request import Request
from simulator.contracts import CARD, Terms
from simulator.history import History, Turn
from simulator.journal import FaultyJournal
from simulator.receiver import Receiver
from simulator.worker import Task, Worker
from simulator.world import World

_NOTES = ("as agreed", "as we agreed", "just as agreed")
_AT_ONCE = (0.02, 0.02, 0.2, 1, 4, 8)
_SOON = (*_AT_ONCE, 30, 80)
_ANY_TIME = (*_SOON, *_SOON, 500, 3000, 120_000)
_MOVES = (
    *["resends"] * 9,
    *["rewords"] * 4,
    *["opens another conversation"] * 2,
    "acts for another caller",
    "acts in another tenant",
    "turns to another order",
)
_PERSON = decisions.Signature("person")


class Stage:
    """All that the actors share."""

    def __init__(self, world: World, terms: Terms, journal: FaultyJournal) -> None:
        self.world, self.terms, self.journal = world, terms, journal
        self.history = History()
        self.receiver = Receiver(world, terms, self.history)
        self._fleet: list[Worker] = []
        self._size = world.pick((1, 2, 3))

    def worker(self) -> Worker:
        """Any of them. One that has died is replaced."""
        alive = [worker for worker in self._fleet if worker.alive]
        place = self.world.random.randrange(self._size)
        if place < len(alive):
            return alive[place]
        return Worker(self.world, self.terms, self.journal, self.receiver, self._fleet)


class Model:
    """It heeds nothing that it is told: it resends, rewords, reuses ids, and does not always wait."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._world = stage, stage.world
        self._caller = Caller("ann", tenant="north", conversation="c1")
        self._args = {"order": "A", "note": _NOTES[0], **({"card": CARD} if stage.terms.sensitive else {})}
        self._calls_left = stage.world.pick((2, 3, 3, 4, 5)) + (stage.terms.key == "undo") + stage.terms.approval
        self._ids = stage.world.pick(("none", "none", "fresh", "fresh", "reused", "mixed"))
        self._impatience = stage.world.pick((0, 0.2, 0.6))
        self._moves = stage.world.pick((_MOVES, _MOVES, ("resends",), ("resends", "rewords")))
        self._pauses = stage.world.pick((_ANY_TIME, _ANY_TIME, _AT_ONCE))
        self._person = Person(stage)

    def call(self) -> None:
        stage, world, history = self._stage, self._world, self._stage.history
        self._calls_left -= 1
        if history.turns:
            self._change_course()
        undoes = stage.terms.key == "undo" and history.turns and world.chance(0.35)
        tool, args = ("undo", {"order": self._args["order"]}) if undoes else ("act", self._args)
        name, caller = f"call-{len(history.turns) + 1}", self._caller
        ids = world.pick(("none", "fresh", "reused")) if self._ids == "mixed" else self._ids
        turn = Turn(name, tool, args, caller, {"none": None, "fresh": name, "reused": "call_0"}[ids], world.now)
        history.turns.append(turn)
        worker = stage.worker()
        world.note("model: calls", name, tool, args, caller, "id", turn.call_id, "on", worker.name)
        waits = not world.chance(self._impatience)
        if not waits:
            self._go_on(_AT_ONCE)
        steps = procedure.run(worker.engine, Call(Request(tool, json.dumps(args), caller, turn.call_id)))
        worker.start(Task(steps, lambda outcome: self._hear(turn, outcome, waits), turn))

    def _change_course(self) -> None:
        world, caller = self._world, self._caller
        move = world.pick(self._moves)
        world.note(f"model: {move}")
        if move == "rewords":
            self._args = {name: value for name, value in self._args.items() if name != "note"}
            self._args |= world.pick([{}, *({"note": note} for note in _NOTES)])
        elif move == "opens another conversation":
            self._caller = replace(caller, conversation="c2" if caller.conversation == "c1" else "c1")
        elif move == "acts for another caller":
            self._caller = replace(caller, id="bob" if caller.id == "ann" else "ann")
        elif move == "acts in another tenant":
            self._caller = replace(caller, tenant="south" if caller.tenant == "north" else "north")
        elif move == "turns to another order":
            self._args = {**self._args, "order": "B" if self._args["order"] == "A" else "A"}

    def _hear(self, turn: Turn, outcome: Outcome | None, waits: bool) -> None:
        world = self._world
        turn.ended = world.now
        if outcome is None:
            world.note("outcome: none", "for", turn.name)
        else:
            why = outcome.detail or (outcome.status is Status.REFUSED and outcome.reason)
            label = f"outcome: {outcome.status}{' replayed' * outcome.replayed}{f' {why}' if why else ''}"
            world.note(label, "for", turn.name, (outcome.operation_id or "")[:8])
        status = outcome and outcome.status
        if status is Status.AWAITING_APPROVAL and world.chance(0.8):
            world.after(world.about(0.005, 0.005, 1, 100), self._person.visit)
        elif status in (None, Status.UNKNOWN) and world.chance(0.6):
            world.after(world.about(*_SOON), world.pick((self._person.visit, self._reconcile)))
        elif outcome and status is Status.DONE and self._stage.terms.key and world.chance(0.1):
            world.after(world.about(*_SOON), self._person.release, outcome.operation_id)
        if waits:
            self._go_on(self._pauses)

    def _go_on(self, delays: tuple[float, ...]) -> None:
        if self._calls_left > 0:
            delay = self._world.about(*delays)
            if delay > 300:
                self._world.after(delay * 0.9, self._tidy)
            self._world.after(delay, self.call)

    def _reconcile(self) -> None:
        stage = self._stage
        if stage.terms.status:
            worker = stage.worker()
            self._world.note("operator: reconciles", "on", worker.name)
            worker.start(
                Task(reconcile(worker.engine, None), lambda found: stage.history.reconciled.extend(found or ()))
            )

    def _tidy(self) -> None:
        self._world.note("operator: tidies")
        self._stage.journal.transact(retention.tidy())


class Person:
    """Decides at whim, and sometimes twice, but says only what is true of the receiver at that moment."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._world, self._history = stage, stage.world, stage.history

    def visit(self) -> None:
        waiting, _, _ = self._stage.journal.transact(decisions.unsettled("shop"))
        for record in waiting or ():
            decide = self._answer if record.state is State.AWAITING else self._resolve
            decide(record.id)
            if self._world.chance(0.15):
                self._world.after(self._world.about(*_SOON), decide, record.id)

    def release(self, operation: str) -> None:
        if self._decide("releases", operation, decisions.release(operation, _PERSON)) is not False:
            self._history.released.setdefault(operation, self._world.now)

    def _answer(self, operation: str) -> None:
        approved = self._world.chance(0.8)
        steps = decisions.answer_approval(operation, _PERSON, approved=approved)
        taken = self._decide("approves" if approved else "denies", operation, steps)
        if approved and taken is not False:
            self._history.approved.setdefault(operation, self._world.now)
        elif taken:
            self._history.denied.add(operation)

    def _resolve(self, operation: str) -> None:
        applied = self._stage.receiver.look(operation)
        if applied is not None:
            verb = "resolves as applied" if applied else "resolves as not applied"
            self._decide(verb, operation, decisions.resolve(operation, _PERSON, applied=applied))

    def _decide(self, verb: str, operation: str, steps: Steps[Any]) -> bool | None:
        """Whether the decision was taken; None if the journal left that open."""
        self._world.note(f"person: {verb}", operation[:8])
        value, error = None, None
        try:
            with suppress(StopIteration):
                while True:
                    transaction: Any = steps.throw(error) if error else steps.send(value)
                    value, error, _ = self._stage.journal.transact(transaction)
        except DecisionError:
            self._world.note("person: is too late")
            return False
        except JournalError:
            return None
        return True
