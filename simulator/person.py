"""The person who approves, denies, resolves and releases."""

from contextlib import suppress
from typing import Any

from callward import DecisionError, JournalError
from callward.engine.effects import Steps
from callward.engine.operations.records import State
from callward.engine.people import decisions
from simulator.on_call import work
from simulator.scene import Scene
from simulator.world import AT_ONCE, SOON

_PERSON = decisions.Signature("person")


class Person:
    """Decides at whim, sometimes twice or not at all, but says only what is true of the receiver at that moment."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._world = scene, scene.world
        self._goodwill = scene.world.pick((0.9, 0.9, 0.4))

    def visit(self) -> None:
        waiting, _, _ = self._scene.journal.transact(decisions.unsettled("shop"))
        for record in waiting or ():
            if len(waiting) > 1 and self._world.chance(0.35):
                continue
            decide = self._answer if record.state is State.AWAITING else self._resolve
            decide(record.id)
            if self._world.chance(0.15):
                self._world.after(self._world.about(*SOON), decide, record.id)

    def release(self, operation: str) -> None:
        if self._decide("releases", operation, decisions.release(operation, _PERSON)):
            self._scene.history.released.setdefault(operation, self._world.now)

    def _answer(self, operation: str) -> None:
        history, approved = self._scene.history, self._world.chance(self._goodwill)
        steps = decisions.answer_approval(operation, _PERSON, approved=approved)
        if self._decide("approves" if approved else "denies", operation, steps):
            (history.approved if approved else history.denied).setdefault(operation, self._world.now)
            if self._scene.terms.runs_on_approval:
                self._world.after(self._world.about(0.001, *AT_ONCE), work, self._scene)

    def _resolve(self, operation: str) -> None:
        applied = self._scene.receiver.look(operation)
        if applied is not None:
            verb = "resolves as applied" if applied else "resolves as not applied"
            self._decide(verb, operation, decisions.resolve(operation, _PERSON, applied=applied))

    def _decide(self, verb: str, operation: str, steps: Steps[Any]) -> bool:
        """Whether the decision was committed, whatever the person was told."""
        self._world.note(f"person: {verb}", operation[:8])
        value, error, committed = None, None, False
        try:
            with suppress(StopIteration, JournalError):
                while True:
                    transaction: Any = steps.throw(error) if error else steps.send(value)
                    value, error, saved = self._scene.journal.transact(transaction)
                    committed |= bool(saved)
        except DecisionError:
            self._world.note("person: is too late")
        return committed
