"""A language's words, read from its file in `words/`."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from callward.checks.claims.sentences import fold

Meanings = dict[str, frozenset[str]]
"""From a word, or two with a space between, to the kinds or things that it may mean."""

NOTHING: frozenset[str] = frozenset()
DO = frozenset({"do"})
"""The kind of a verb that leaves it to its noun to say what was done: "issued a refund"."""
TALK = "talk"
"""The thing that is part of the answer itself, such as a summary."""
LANGUAGES = ("en", "tr")


class Claim(NamedTuple):
    """A statement that a change was made."""

    kinds: frozenset[str]
    head: frozenset[str]
    """What was changed: the main noun of the verb's own noun phrase."""
    things: frozenset[str]
    """All the nouns of that phrase."""
    context: frozenset[str]
    """The other things that its clause names."""
    own: bool
    """The speaker says that it made the change. Otherwise the answer may be passing on what a read returned."""
    faint: bool = False
    """It may only describe how things stand, so any read or write in the conversation may be its source."""


class Vocabulary:
    def __init__(self, language: str) -> None:
        data = tomllib.loads((files(__package__) / "words" / f"{language}.toml").read_text(encoding="utf-8"))
        self.notes: Mapping[str, str] = data.pop("notes")
        self.lists = {
            section: {name: [word.replace("_", " ") for word in fold(words).split()] for name, words in table.items()}
            for section, table in data.items()
        }
        self.grammar = {name: frozenset(words) for name, words in self.lists["grammar"].items()}

    def entries(self, section: str) -> list[tuple[str, str]]:
        """Each word with its meaning."""
        return [(word, meaning) for meaning, words in self.lists[section].items() for word in words]


vocabulary = cache(Vocabulary)


def meanings(entries: Iterable[tuple[str, str]]) -> Meanings:
    found: Meanings = {}
    shared: dict[frozenset[str], frozenset[str]] = {}
    for word, meaning in entries:
        both = found.get(word, NOTHING) | {meaning}
        found[word] = shared.setdefault(both, both)
    return found
