"""An identifier such as `<order_id>` stands for one that the model does not have, so it counts as missing."""

from typing import Any

from callward.checks.paths import Path, field_name
from callward.checks.roles import is_identifier_name, is_placeholder
from callward.engine.call import Call
from callward.engine.outcomes import refused
from callward.engine.stage import Check
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import NextStep, Problem, Reason

MOST_CONTAINERS = 64
"""The objects and lists that are looked into, outermost first. A bulk of data is not what a model makes up."""


def _check(engine: Engine, call: Call) -> Outcome | None:
    containers: list[tuple[Any, str, Path]] = [(call.args, "", ())]
    for container, name, at in containers:
        for step, value in container.items() if type(container) is dict else enumerate(container[:MOST_CONTAINERS]):
            own = step if type(step) is str else name
            if type(value) is str:
                if is_identifier_name(own) and is_placeholder(value) and not _is_a_choice(call, own):
                    problems = (Problem(field_name((*at, step)), "placeholder"),)
                    return refused(call, Reason.SCHEMA, NextStep.ASK_USER, problems=problems, stage="schema")
            elif type(value) in (dict, list) and len(containers) < MOST_CONTAINERS:
                containers.append((value, own, (*at, step)))
    return None


def _is_a_choice(call: Call, name: str) -> bool:
    return bool(call.tool.arguments and name in call.tool.arguments.choices)


PLACEHOLDERS = Check(_check, applies=lambda contract: True)
