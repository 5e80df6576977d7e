"""The kinds of change that a read's reply shows to have happened already."""

import re
from string import punctuation

from callward.checks.claims.english import English
from callward.checks.claims.sentences import fold
from callward.checks.claims.turkish import Turkish
from callward.checks.claims.vocabulary import DO, NOTHING

_SPACES = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_DENIED = r"""(?![^\W\d]|["']?: *(?:false|null|none|0\b))"""
"""Not `refunded: false`, nor a field such as `updated_at`, which every record has."""


def kinds_shown(reply: str, english: English, turkish: Turkish) -> frozenset[str]:
    """Either by its own verb, as in `status: cancelled`, or by a noun beside one such as `completed`."""
    text = fold(reply).replace("\\n", " ")
    words = set(text.encode("ascii", "replace").translate(_SPACES).decode().split())
    finished = english.grammar["finished"] & words
    stated = [word for word in english.past.keys() & words | finished if _is_stated(word, text)]
    kinds = NOTHING.union(*(english.past.get(word, DO) for word in stated))
    if kinds & DO:
        kinds = kinds.union(*(english.nouns[word] for word in english.nouns.keys() & words))
    if verbs := turkish.last_words & words:
        kinds = kinds.union(*(turkish.past.get(word, NOTHING) for word in verbs), *map(turkish.noun, words))
    return kinds & english.kinds - DO


def _is_stated(word: str, text: str) -> bool:
    return bool(re.search(rf"{word}(?<![a-z]{word})(?<!not {word}){_DENIED}", text))
