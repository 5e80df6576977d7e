"""The word lists of every language, merged. A language is one file that has the same names as `en`."""

from callward.checks.vocabulary import en, tr

_LANGUAGES = (en, tr)

NAMES = {
    kind: frozenset(word for language in _LANGUAGES for word in language.NAMES.get(kind, "").split())
    for kind in en.NAMES
}
NUMBERS = {word: number for language in _LANGUAGES for word, number in language.NUMBERS.items()}
# Each counts as a number only beside one of these words of its own language.
LOOKALIKES = {
    word: frozenset([*language.NUMBERS, *language.UNITS.split()])
    for language in _LANGUAGES
    for word in language.LOOKALIKES.split()
}
UNITS = frozenset(word for language in _LANGUAGES for word in language.UNITS.split())
ENDINGS = tuple(ending for language in _LANGUAGES for ending in language.ENDINGS.split())
