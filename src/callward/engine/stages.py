"""Every check on a call, in order. A new check is one new file, and one line here."""

from callward.engine.before.approval import APPROVAL
from callward.engine.before.arguments import ARGUMENTS
from callward.engine.before.outages import BREAKER, LOOP_HOLD
from callward.engine.before.permission import PERMISSION
from callward.engine.before.rules import RULES
from callward.engine.claim.alterations import ALTERATIONS
from callward.engine.claim.doubts import DOUBTS
from callward.engine.claim.repeats import REPEATS
from callward.engine.claim.waits import WAITS
from callward.engine.stage import Check, JournalCheck

STAGES: tuple[Check | JournalCheck, ...] = (
    ARGUMENTS,
    PERMISSION,
    REPEATS,
    DOUBTS,
    LOOP_HOLD,
    ALTERATIONS,
    RULES,
    APPROVAL,
    WAITS,
    BREAKER,
)
