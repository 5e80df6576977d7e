"""Every check on a call, in order. A new check is one new file, and one line here."""

from typing import NamedTuple

from callward.engine.before.approval import APPROVAL
from callward.engine.before.arguments import ARGUMENTS
from callward.engine.before.loops import BREAKER, LOOPS
from callward.engine.before.permission import PERMISSION
from callward.engine.before.placeholders import PLACEHOLDERS
from callward.engine.before.rules import RULES
from callward.engine.claim.alterations import ALTERATIONS
from callward.engine.claim.deferred import DEFERRED
from callward.engine.claim.doubts import DOUBTS
from callward.engine.claim.frozen import FROZEN
from callward.engine.claim.limits import AMOUNTS, LIMITS
from callward.engine.claim.repeats import REPEATS
from callward.engine.claim.sources import SOURCES
from callward.engine.claim.waits import WAITS
from callward.engine.conversation.evidence import READS_FOR_REVIEW, WRITES_FOR_REVIEW
from callward.engine.conversation.history import HISTORY
from callward.engine.observing.repeats import REAL_REPEATS
from callward.engine.stage import Check, JournalCheck, Learner, Recall, Stage
from callward.engine.tool import Tool

STAGES: tuple[Stage, ...] = (
    ARGUMENTS,
    PLACEHOLDERS,
    PERMISSION,
    DEFERRED,
    REAL_REPEATS,
    REPEATS,
    FROZEN,
    DOUBTS,
    LOOPS,
    ALTERATIONS,
    SOURCES,
    HISTORY,
    RULES,
    APPROVAL,
    AMOUNTS,
    LIMITS,
    WAITS,
    BREAKER,
    WRITES_FOR_REVIEW,
    READS_FOR_REVIEW,
)


class Plan(NamedTuple):
    """The stages that apply to one kind of call to one tool."""

    checks: list[Check | JournalCheck | Recall]
    learners: list[Learner]


def plan(tool: Tool, *, draft: bool = False, deferred: bool = False) -> Plan:
    """A deferred call is one that is run on its approval."""
    known: Plan | None = tool.plans.get((draft, deferred))
    if known is None:
        stages = [
            stage
            for stage in STAGES
            if stage.applies(tool.contract)
            and (stage.in_drafts or not draft)
            and not (stage.judges_the_model and deferred)
        ]
        checks = [stage for stage in stages if isinstance(stage, Check | JournalCheck | Recall)]
        known = tool.plans[draft, deferred] = Plan(checks, [stage.learn for stage in stages if stage.learn])
    return known
