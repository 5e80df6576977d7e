"""One run for each seed."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from traceback import format_exc

from callward.engine.people import decisions
from simulator.contracts import draw_terms, features_of
from simulator.journal import FaultyJournal
from simulator.judge import violations
from simulator.model import Model
from simulator.on_call import freeze_for_a_while
from simulator.scene import Scene
from simulator.world import Violation, World

_journal = cache(FaultyJournal)


@dataclass(slots=True)
class Tally:
    runs: int = 0
    seen: Counter[str] = field(default_factory=Counter)
    violations: dict[int, str] = field(default_factory=dict)
    """By seed."""

    def add(self, other: "Tally") -> None:
        self.runs += other.runs
        self.seen += other.seen
        self.violations |= other.violations


def run_seeds(seeds: range) -> Tally:
    tally = Tally(len(seeds))
    for seed in seeds:
        world = World(seed, tracing=False)
        if violation := _run(world):
            tally.violations[seed] = violation
        tally.seen.update(world.seen)
    return tally


def replay(seed: int) -> tuple[list[str], str | None]:
    """The run's trace, and its violation if it has one."""
    world = World(seed, tracing=True)
    violation = _run(world)
    return world.trace or [], violation


def _run(world: World) -> str | None:
    terms, journal = draw_terms(world), _journal()
    world.seen += features_of(terms)
    scene = Scene(world, terms, journal)
    world.after(0, Model(scene).begin_turn)
    if terms.is_ever_frozen:
        world.after(world.about(0, 0.1, 0.1, 1, 4, 30), freeze_for_a_while, scene)
    try:
        world.run()
    except Violation as violation:
        return str(violation)
    except Exception as error:
        world.say(format_exc())
        return f"raised: {error!r}"
    scene.history.stepped_back = world.stepped_back
    world.now += world.stepped_back + 2 * 86_400  # past every lease, and until every pause is overdue
    return next(violations(scene.history, _pending), None)


def _pending() -> set[str]:
    [answer] = _journal().store.run([decisions.unsettled("shop")])
    return {record.id for record in answer.value}
