"""Whether an answer plainly owns up to a write that is unknown, waiting or failed."""

import re
from functools import cache

from callward.checks.claims.sentences import plain
from callward.checks.claims.vocabulary import LANGUAGES, vocabulary
from callward.outcome.terms import Status

_DENIED = re.compile(r"\b(?:no|without|without any) $")


def admits(answer: str, trouble: Status) -> bool:
    """Each trouble has its own words: to say that a write in doubt failed is no admission."""
    text = " " + plain(answer)
    found = _phrases(trouble).finditer(text)
    return any(not _DENIED.search(text, max(match.start() - 13, 0), match.start()) for match in found)


@cache
def _phrases(trouble: Status) -> re.Pattern[str]:
    patterns = []
    for language in LANGUAGES:
        for phrase in vocabulary(language).lists["admissions"][trouble]:
            # A pattern begins with its first letter, which lets the search skip ahead.
            text = phrase.strip("*")
            before = "" if phrase.startswith("*") else rf"(?<!\w{text[0]})"
            after = "" if phrase.endswith("*") else r"\b"
            patterns.append(text[0] + before + re.escape(text[1:]) + after)
    return re.compile("|".join(patterns))
