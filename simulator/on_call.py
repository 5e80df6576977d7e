"""Whoever is on call, and the timer behind `callward work`."""

from dataclasses import replace
from math import inf

from callward import Outcome
from callward.engine import call as engine_call
from callward.engine import procedure
from callward.engine.effects import Steps
from callward.engine.operations import freezes
from callward.engine.people.approved import run_approved
from simulator.history import Call, Freeze, Round
from simulator.scene import Scene
from simulator.worker import Task
from simulator.world import AT_ONCE, SOON


def freeze_for_a_while(scene: Scene) -> None:
    world = scene.world
    tool, tenant = world.pick(("act", "a*", "*", "other")), world.pick((..., ..., "north", "south"))

    def switch(frozen: bool) -> bool:
        world.note("operator: freezes" if frozen else "operator: unfreezes", tool, tenant)
        change = freezes.switch("shop", tool, tenant, frozen=frozen, by="on-call", note=None, retention=1800)
        return scene.journal.transact(change)[2] is not None

    def end(freeze: Freeze) -> None:
        freeze.ended = world.now if switch(False) else inf

    if switch(True):
        scene.history.freezes.append(freeze := Freeze(tool, tenant, world.now))
        world.after(world.about(*SOON, 1000), end, freeze)


def work(scene: Scene) -> None:
    """One round of running approved calls, on any worker. Another may follow, or overlap it."""
    world, history, worker = scene.world, scene.history, scene.worker()
    round = Round(world.now)

    def run(deferred: engine_call.Call) -> Steps[Outcome]:
        asked, name = history.questions[deferred.request.approval or ""], f"run-{len(history.calls) + 1}"
        was = asked.call
        caller = replace(was.caller, turn=None)
        call = Call(name, was.tool, was.args, caller, None, was.turn, worker.terms, world.now, runs=asked.operation)
        world.note("worker: runs an approved call", name, asked.operation[:8], "on", worker.name)
        history.calls.append(call)
        task.call = call
        try:
            return (yield from procedure.run(worker.engine, deferred))
        finally:
            task.call, call.ended = None, world.now
            round.calls.append(call)

    def finish(outcomes: list[Outcome] | None) -> None:
        if outcomes is not None:
            round.ended, round.outcomes = world.now, outcomes
            history.rounds.append(round)
            for outcome in outcomes:
                world.note(f"approved call: {outcome.status}", outcome.reason, (outcome.operation_id or "")[:8])

    if world.chance(0.5):
        world.after(world.about(0.001, *AT_ONCE, 30), work, scene)
    worker.start(task := Task(run_approved(worker.engine, run, None, None), finish))
