"""Did each of these values come from the user, or from a tool that the contract accepts for it?"""

from collections.abc import Iterator, Sequence
from typing import Any

from callward.checks.paths import Path, field_name
from callward.contract.limits import USER, steps_of
from callward.engine.claim.claim import Claim
from callward.engine.conversation.memory import Value
from callward.engine.operations.finds import Find
from callward.engine.operations.transactions import View
from callward.engine.outcomes import refused
from callward.engine.stage import Hold, JournalCheck, Ruling
from callward.outcome.terms import Detail, NextStep, Problem, Reason

_MOST_PROBLEMS = 20


def _reads(claim: Claim) -> Sequence[Find]:
    finds: list[Find] = [claim.talk.turn_find]
    for path, sources in claim.call.contract.sources.items():
        values = [value for _, value in _values_at(claim, path)]
        finds += [find for source in sources for find in claim.talk.terms_finds(source, values)]
    return finds


def _decide(claim: Claim, view: View) -> Ruling:
    problems, hold = [], None
    for path, sources in claim.call.contract.sources.items():
        if not (found := _values_at(claim, path)):
            continue
        values = [value for _, value in found]
        unsourced = set.intersection(*(set(claim.talk.not_given(view, source, values)) for source in sources))
        if unsourced and USER in sources and not claim.talk.has_heard(view):
            hold = Hold(Detail.UNSOURCED)
        elif unsourced:
            problems += [Problem(field_name(at), "sources", sources) for at, value in found if value in unsourced]
    if problems:
        first = tuple(problems[:_MOST_PROBLEMS])
        return refused(claim.call, Reason.UNSOURCED, NextStep.ASK_USER, problems=first, stage="sources")
    return hold


def _values_at(claim: Claim, path: str) -> list[tuple[Path, Value]]:
    """A default is the author's own value, and needs no source."""
    args, defaults = claim.call.args, claim.call.tool.defaults
    steps = [path] if path in args else steps_of(path)
    if steps[0] in defaults and args.get(steps[0]) == defaults[steps[0]]:
        return []
    return list(_descend(args, steps, ()))


def _descend(value: Any, steps: list[str], at: Path) -> Iterator[tuple[Path, Value]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _descend(item, steps, (*at, index))
    elif isinstance(value, dict):
        for name in value.keys() & steps[:1] if steps else value:
            yield from _descend(value[name], steps[1:], (*at, name))
    elif value is not None and value != "" and not isinstance(value, bool):
        yield at, value  # also where the path goes on: a text in an object's place may hold anything


SOURCES = JournalCheck(_reads, _decide, applies=lambda contract: contract.sources)
