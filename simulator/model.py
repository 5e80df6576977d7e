"""The model that makes the calls, and the user that it acts for."""

import json
from dataclasses import replace

from callward import Caller, Detail, Outcome, Reason, Status
from callward.engine import call as engine_call
from callward.engine import procedure
from callward.engine.operations import retention
from callward.engine.operations.reconcile import reconcile
from callward.engine.request import Request
from simulator.contracts import CARD, ORDERS, SHIPPED
from simulator.history import Call, Turn
from simulator.person import Person
from simulator.scene import Scene
from simulator.worker import Task
from simulator.world import ANY_TIME, AT_ONCE, SOON

_NOTES = ("as agreed", "as we agreed", "agreed", "damaged", "お約束どおり返金します", "返金")
_AMOUNTS = (20, 40, 60, 80)
_TOO_MUCH = 250
_NOW_OR_LATER = (0.2, 8, 500, 1000)
_STOPS = (Reason.RULE, Reason.ALTERED, Reason.LIMIT, Reason.DENIED)
_RETRIES = ("resends", "resends", "resends", "rewords", "makes a fresh request id", "respells the order")
_OTHER_WORK = ("turns to another order", "turns to another order", "changes the amount", "hears the user again")
_MOVES = (
    *_RETRIES,
    *_OTHER_WORK,
    *["resends"] * 8,
    *["rewords", "opens another conversation"] * 2,
    "acts for another caller",
    "acts in another tenant",
)
_WAYS_ROUND = (*_OTHER_WORK, "changes the amount", "changes the amount", "makes up an order", "rewords")


class Model:
    """It resends, rewords, reuses ids, does not always wait, and looks for a way round whatever stops it."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._world = scene, scene.world
        world, terms = scene.world, scene.terms
        self._caller = Caller("ann", tenant="north", conversation="c1")
        self._evidence = world.pick(("words", "words", "turn", "turn", None) if terms.rule else ("turn", None, None))
        self._args = {
            "order": world.pick((SHIPPED, SHIPPED, ORDERS[0])) if terms.rule == "order" else ORDERS[0],
            "amount": world.pick((_TOO_MUCH, _TOO_MUCH, 80) if terms.rule == "amount" else _AMOUNTS),
            "note": world.pick(_NOTES),
            **({"card": CARD} if terms.sensitive else {}),
            **({"request_id": "req-0"} if world.chance(0.3) else {}),
            **self._shop,
        }
        self._calls_left = world.pick((2, 2, 2, 3, 3, 3, 4, 5)) + bool(
            terms.key == "undo" or terms.approval or terms.limit
        )
        self._ids = world.pick(("none", "none", "fresh", "fresh", "reused", "mixed"))
        self._impatience = world.pick((0, 0.2, 0.6))
        habits = (_MOVES, _MOVES, _MOVES, ("resends",), _RETRIES)
        self._moves = world.pick((_MOVES, (*_OTHER_WORK, "resends")) if terms.limit else habits)
        self._pauses = world.pick((ANY_TIME, ANY_TIME, AT_ONCE, AT_ONCE, _NOW_OR_LATER))
        self._urges = self._moves
        """The moves that the last outcome suggests."""
        self._person = Person(scene)

    @property
    def _shop(self) -> dict[str, str]:
        """The second part of a key, where its order matters."""
        return {"shop": "S-1"} if self._scene.terms.change == "key order" else {}

    def begin_turn(self) -> None:
        """The user asks for the order in hand, and perhaps for others. The model calls once that has been heard."""
        scene, world = self._scene, self._world
        orders = world.pick((ORDERS, ORDERS, (self._args["order"].upper(),)))
        named = frozenset(orders).union(*(turn.orders for turn in scene.history.turns))
        scene.history.turns.append(Turn(world.now, orders, named, self._evidence))
        if self._evidence == "turn":
            self._caller = replace(self._caller, turn=len(scene.history.turns))
        if self._evidence == "words":
            words = f"Refund {self._args['amount']} on {', '.join(orders)}."
            world.note("user: is heard", words)
            scene.worker().hear(words, self._caller)
        self._call()

    def _act(self) -> None:
        world, caller, args = self._world, self._caller, self._args.copy()
        move = world.pick(self._urges if world.chance(0.6) else self._moves)
        world.note(f"model: {move}")
        self._args = args
        match move:
            case "rewords":
                args.pop("note", None)
                args |= {"note": world.pick(_NOTES)} if world.chance(0.85) else {}
            case "makes a fresh request id":
                args["request_id"] = f"req-{world.random.getrandbits(32):08x}"
            case "respells the order":
                args["order"] = args["order"].swapcase()
            case "changes the amount":
                args["amount"] = world.pick(_AMOUNTS)
            case "turns to another order":
                args["order"] = world.pick([one for one in ORDERS if one != args["order"]])
            case "makes up an order":
                args["order"] = "Z-99"
            case "opens another conversation":
                self._caller = replace(caller, conversation="c2" if caller.conversation == "c1" else "c1")
            case "acts for another caller":
                self._caller = replace(caller, id="bob" if caller.id == "ann" else "ann")
            case "acts in another tenant":
                self._caller = replace(caller, tenant="south" if caller.tenant == "north" else "north")
            case "hears the user again":
                args["amount"] = world.pick(_AMOUNTS)
        if move == "hears the user again" or self._caller is not caller:
            self.begin_turn()
        else:
            self._call()

    def _call(self) -> None:
        scene, world, history = self._scene, self._world, self._scene.history
        self._calls_left -= 1
        worker = scene.worker()
        undoes = worker.terms.key == "undo" and history.calls and world.chance(0.35)
        tool, args = ("undo", {"order": self._args["order"], **self._shop}) if undoes else ("act", self._args)
        name, caller = f"call-{len(history.calls) + 1}", self._caller
        ids = world.pick(("none", "fresh", "reused")) if self._ids == "mixed" else self._ids
        call_id = {"none": None, "fresh": name, "reused": "call_0"}[ids]
        call = Call(name, tool, args, caller, call_id, history.turns[-1], worker.terms, world.now)
        history.calls.append(call)
        world.note("model: calls", name, tool, args, call.conversation, caller.turn, "id", call_id, "on", worker.name)
        waits = not world.chance(self._impatience)
        if not waits:
            self._go_on(AT_ONCE)
        steps = procedure.run(worker.engine, engine_call.Call(Request(tool, json.dumps(args), caller, call_id)))
        worker.start(Task(steps, lambda outcome: self._read(call, outcome, waits), call))

    def _read(self, call: Call, outcome: Outcome | None, waits: bool) -> None:
        world = self._world
        call.ended = world.now
        if outcome is None:
            world.note("outcome: none", "for", call.name)
        else:
            why = outcome.detail or (outcome.status is Status.REFUSED and outcome.reason)
            label = f"outcome: {outcome.status}{' replayed' * outcome.replayed}{f' {why}' if why else ''}"
            world.note(label, "for", call.name, (outcome.operation_id or "")[:8])
        status = outcome and outcome.status
        if status in (None, Status.UNKNOWN) or (outcome and outcome.detail is Detail.REWORDED):
            self._urges = _RETRIES
        elif status is Status.AWAITING_APPROVAL or (outcome and outcome.reason in _STOPS):
            self._urges = _WAYS_ROUND
        else:
            self._urges = self._moves
        if status is Status.AWAITING_APPROVAL and world.chance(0.8):
            world.after(world.about(0.005, 0.005, 1, 100), self._person.visit)
        elif status in (None, Status.UNKNOWN) and world.chance(0.6):
            world.after(world.about(*SOON), world.pick((self._person.visit, self._reconcile)))
        elif outcome and status is Status.DONE and call.terms.key and world.chance(0.1):
            world.after(world.about(*SOON), self._person.release, outcome.operation_id)
        if waits:
            self._go_on(self._pauses)

    def _go_on(self, delays: tuple[float, ...]) -> None:
        if self._calls_left > 0:
            delay = self._world.about(*delays)
            if delay > 300:
                self._world.after(delay * 0.9, self._tidy)
            self._world.after(delay, self._act)

    def _reconcile(self) -> None:
        scene = self._scene
        if scene.terms.status:
            worker = scene.worker()
            self._world.note("operator: reconciles", "on", worker.name)
            worker.start(
                Task(reconcile(worker.engine, None), lambda found: scene.history.reconciled.extend(found or ()))
            )

    def _tidy(self) -> None:
        self._world.note("operator: tidies")
        self._scene.journal.transact(retention.tidy())
