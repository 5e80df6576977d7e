"""Time, scheduling and chance, all from one seed."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

FAULTS = {
    "request: cannot connect": 0.08,
    "request: lost": 0.15,
    "request: delayed": 0.25,
    "receiver: rejects": 0.2,
    "receiver: 5xx before applying": 0.08,
    "receiver: pauses": 0.2,
    "tool: reports an error": 0.12,
    "tool: reports an error after applying": 0.15,
    "tool: raises after applying": 0.08,
    "tool: hides a crash": 0.12,
    "tool: applies a part": 0.12,
    "reply: lost": 0.25,
    "reply: delayed": 0.2,
    "reply: 5xx after applying": 0.15,
    "reply: wrong": 0.1,
    "status: lags": 0.4,
    "status: finds nothing": 0.4,
    "status: fails": 0.3,
    "journal: error": 0.1,
    "journal: error after commit": 0.1,
    "journal: power cut": 0.06,
    "worker: crash": 0.05,
    "worker: stall": 0.08,
    "call: cancelled": 0.08,
    "clock: steps back": 0.08,
}
"""Each fault's chance at each place where it can strike, in a run that has it switched on. Some runs raise it."""

AT_ONCE = (0.02, 0.02, 0.2, 1, 4, 8)
SOON = (*AT_ONCE, 30, 80)
ANY_TIME = (*SOON, *SOON, 500, 3000, 120_000)

_START = 1_000_000.0
_MOST_EVENTS = 20_000


class Violation(Exception):
    """The promise was broken."""


class World:
    def __init__(self, seed: int, tracing: bool) -> None:
        self.random = Random(seed)
        self.now = _START
        self.stepped_back = 0.0
        self.seen: list[str] = []
        self.trace: list[str] | None = [] if tracing else None
        # Deep bugs need a few faults often, which all of the faults at once would drown.
        share, draw = self.pick((0.15, 0.3, 0.6)), self.random.random
        self.faults = {fault: chance * self.pick((1, 1, 2.5)) for fault, chance in FAULTS.items() if draw() < share}
        self._queue: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._scheduled = 0

    def time(self) -> float:
        """The wall clock, of the journal and of every worker."""
        return self.now - self.stepped_back

    def monotonic(self) -> float:
        return self.now

    def step_back_perhaps(self) -> None:
        if self.strikes("clock: steps back"):
            self.stepped_back += self.about(0.5, 10, 60, 1000)
            self.say("the clock is now behind by", self.stepped_back)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random.random() * len(options))]

    def about(self, *seconds: float) -> float:
        """One of these times, give or take a half."""
        return self.pick(seconds) * (0.5 + self.random.random())

    def strikes(self, fault: str) -> bool:
        if fault not in self.faults or self.random.random() >= self.faults[fault]:
            return False
        self.note(fault)
        return True

    def note(self, event: str, *details: Any) -> None:
        """Counts the event, and traces it."""
        self.seen.append(event)
        if self.trace is not None:
            self.say(event, *details)

    def say(self, *words: Any) -> None:
        if self.trace is not None:
            self.trace.append(f"{self.now - _START:14.4f}  {' '.join(map(str, words))}")

    def after(self, seconds: float, action: Callable[..., None], *arguments: Any) -> None:
        self._scheduled += 1
        heappush(self._queue, (self.now + seconds, self._scheduled, action, arguments))

    def run(self) -> None:
        """Until nothing is left to happen. No two events share a time."""
        queue = self._queue
        while queue:
            at, number, action, arguments = heappop(queue)
            if number > _MOST_EVENTS:
                raise Violation("a call never ends")
            self.now = max(at, self.now + 1e-6)
            action(*arguments)
