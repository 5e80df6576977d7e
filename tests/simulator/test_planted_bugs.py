"""The simulator is worth only what it catches. Each bug here is patched into the engine, and must be found."""

import inspect
import re
import sys
import textwrap

import pytest

from callward.engine import walk
from callward.engine.claim import doubts, intent, repeats
from callward.engine.operations import records, transitions
from callward.engine.send import delivery, signs, status
from simulator.running import run_seeds

Delivery, Record = delivery.Delivery, records.Record
MOST_SEEDS = 20_000
RESEND = "unsafe resend|two effects|false verdict"

# The function, a part of its source, what is put in its place, and what the judge must say.
BUGS = {
    "a 404 from the status check licenses a resend": (
        status.ask_status,
        "if answer is NEVER and not partial:",
        "if answer is NEVER or getattr(answer, 'reason', None) == 'not_found':",
        RESEND,
    ),
    "an empty status answer means applied": (status._verify, "if not result or (", "if result and (", "false verdict"),
    "a later 401 erases doubt": (
        Delivery._attempt,
        "self._doubts += failure.possible",
        "self._doubts = 0 if failure.reason == 'unauthenticated' else self._doubts + failure.possible",
        RESEND,
    ),
    "an expired lease frees the write": (
        Record.catch_up,
        'self.move(State.UNKNOWN, now, why="lease expired")',
        "self.fail(now)",
        RESEND + "|lost doubt",
    ),
    "a 5xx means no effect": (
        signs.is_rejection,
        "< 500",
        "< 600",
        RESEND,
    ),
    "a wrong reply is a success": (
        Delivery._attempt,
        "if failure is None:",
        "if failure is None or failure.problems:",
        "false verdict",
    ),
    "a cancelled write counts as not sent": (
        Delivery._record_interruption,
        "self._doubts += 1",
        "pass",
        RESEND + "|lost doubt",
    ),
    "an idempotency window never closes": (transitions.time_to_resend, "- now)", "+ 1e9)", "two effects"),
    "intent does not wait for the disk": (
        walk._transaction,
        "durable=purpose is not Purpose.DRAFT",
        "durable=False",
        RESEND + "|lost doubt",
    ),
    "an approval is not used up": (
        intent.record,
        "intent = approved or fresh",
        "intent = fresh",
        "approval",
    ),
    "a denial counts as a yes": (
        intent.await_approval,
        "asked.state is not State.APPROVED",
        "asked.state is State.AWAITING",
        "approval",
    ),
    "rewording gets past a doubt": (
        doubts._decide,
        "return Hold(Detail.REWORDED, record.id, at_once=True)",
        "return None",
        "rewords",
    ),
    "an unanswered write counts as answered": (
        transitions.succeed,
        "record.answered |= answered",
        "record.answered = True",
        "unanswered",
    ),
    "a write in doubt does not hold its key": (
        repeats._meet_key_holder,
        "if holder is None:",
        "if holder is None or holder.state in OPEN:",
        "one key",
    ),
    "retention drops a write in doubt": (
        Record.due.fget,
        "if self.state in OPEN or",
        "if self.state is State.RUNNING or",
        RESEND + "|lost doubt",
    ),
    "a stalled worker sends without asking again": (
        Delivery._attempt,
        "if engine.clock.time() > self._send_by:",
        "if False:",
        RESEND + "|lost doubt",
    ),
}


def plant(monkeypatch, function, right, wrong):
    """Swaps the function's code, so that the bug reaches every module that has imported it."""
    source = textwrap.dedent(inspect.getsource(function)).removeprefix("@property\n")
    assert source.count(right) == 1, f"{function.__qualname__} has changed: plant this bug anew."
    made = {}
    exec(source.replace(right, wrong), vars(sys.modules[function.__module__]), made)
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)


@pytest.mark.parametrize("bug", BUGS)
def test_the_simulator_catches(bug, monkeypatch):
    *planting, complaint = BUGS[bug]
    with monkeypatch.context() as patch:
        plant(patch, *planting)
        # The table of transitions would stop some of these by itself, and it is the judge that is on trial.
        for state in records.TRANSITIONS:
            patch.setitem(records.TRANSITIONS, state, frozenset(records.State))
        caught = (
            seed
            for seed in range(MOST_SEEDS)
            if re.search(complaint, run_seeds(range(seed, seed + 1)).violations.get(seed, ""))
        )
        seed = next(caught, None)
    assert seed is not None
    assert run_seeds(range(seed, seed + 1)).violations == {}
