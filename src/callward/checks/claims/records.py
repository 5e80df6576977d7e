"""Claims shaped as a tool's reply, which a model may forge: `{"status": "refunded"}`."""

import re
from collections.abc import Iterator

from callward.checks.claims.english import English
from callward.checks.claims.sentences import fold
from callward.checks.claims.turkish import Turkish
from callward.checks.claims.vocabulary import DO, NOTHING, Claim

_FIELD = re.compile(r"""["'](\w{1,40})["']\s{0,4}:\s{0,4}(?:["']([\w ]{1,40})["']|(true))?""")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


def record_claims(record: str, english: English, turkish: Turkish) -> Iterator[Claim]:
    """A status says what was done, and so does a flag that is true. Its ids say to what."""
    fields = [
        (fold(_HUMP.sub(" ", name)).split(), fold(value).replace("_", " ").split(), flag)
        for name, value, flag in _FIELD.findall(record.replace("True", "true"))
    ]
    identified = (word for name, _, _ in fields if name[-1:] in (["id"], ["number"], ["no"]) for word in name)
    things = NOTHING.union(*(english.nouns.get(word) or turkish.noun(word) for word in identified))
    statuses = english.grammar["statuses"] | turkish.grammar["statuses"]
    successes = english.grammar["successes"] | english.grammar["finished"] | turkish.grammar["finished"]
    for name, value, flag in fields:
        said = name if flag else [] if statuses.isdisjoint(name[-1:]) else value
        if not said or not english.grammar["negations"].isdisjoint(said):
            continue
        kinds = english.past.get(said[-1]) or turkish.past.get(" ".join(said[-2:])) or turkish.past.get(said[-1])
        if kinds := kinds or (DO if said[-1] in successes else NOTHING):
            named = NOTHING.union(*(english.nouns.get(word, NOTHING) for word in said))
            head = (named or things) if kinds == DO else named
            if head or kinds != DO:
                yield Claim(kinds, head, things | named, things, own=False, faint=kinds == DO and not named)
