"""
Holds what was said and sent against the receiver's record, once every delayed message has landed.

Its rules and numbers come from the promise and not from the engine, so that a change there cannot move the judge.
"""

from collections.abc import Callable, Iterator

from simulator.history import History
from simulator.judge import alterations, approvals, blocking, deferred, freezes, limits, resends, verdicts


def violations(history: History, pending: Callable[[], set[str]]) -> Iterator[str]:
    """`pending` gives what the journal shows to a person at the end."""
    if history.calls[0].terms.effect == "read":
        yield from approvals.overused_by_reads(history)
        return
    yield from approvals.misused(history)
    yield from resends.second_effects(history)
    yield from verdicts.false_verdicts(history)
    yield from resends.unsafe_resends(history)
    yield from resends.broken_keys(history)
    yield from verdicts.lost_doubts(history, pending)
    yield from approvals.bypassed(history)
    yield from alterations.bent_requests(history)
    yield from limits.passed(history)
    yield from freezes.ignored(history)
    if history.calls[0].terms.runs_on_approval:
        yield from deferred.overstepped(history)
        yield from deferred.forgotten(history)
        yield from deferred.unanswered(history)
    yield from blocking.wrongly_blocked(history)
