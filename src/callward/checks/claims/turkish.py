"""Claims in Turkish, where a verb's ending gives its voice, tense and person, and its object comes before it."""

from collections.abc import Iterable, Iterator

from callward.checks.claims.sentences import PAUSES, Sentence
from callward.checks.claims.vocabulary import DO, NOTHING, Claim, meanings, vocabulary

_REACH = 10
"""How many words a clause may run to. It keeps the time linear."""
_SOFTENED = {"p": "b", "t": "d", "k": "g"}


class Turkish:
    def __init__(self, more_verbs: Iterable[str] = ()) -> None:
        """Each of `more_verbs` is a kind of its own: a stem, or a noun that takes "etmek"."""
        words = vocabulary("tr")
        self.grammar, endings = words.grammar, words.lists["endings"]
        stems = [*words.entries("verbs"), *((stem, verb) for verb in more_verbs for stem in (verb, f"{verb} et"))]
        passives = [(passive, kind) for stem, kind in stems for passive in _passives(stem, endings["passive"])]
        self.verbs = meanings(stems)
        self._own = meanings((stem + end, kind) for stem, kind in stems for end in endings["own"])
        self.past = meanings((stem + end, kind) for stem, kind in passives for end in endings["past"])
        self._participles = meanings(
            (stem + end, kind) for stem, kind in (*stems, *passives) for end in endings["participle"]
        )
        self.last_words = frozenset(form.split()[-1] for form in (*self._own, *self.past, *self._participles))
        self.last_words |= self.grammar["finished"]
        nouns = words.entries("nouns") + [(noun, role) for role in ("talk", "fillers") for noun in self.grammar[role]]
        self._nouns = meanings((stem, meaning) for noun, meaning in nouns for stem in (noun, _softened(noun)))
        self._longest_noun = max(map(len, self._nouns))
        number, owner, case = (["", *endings[name]] for name in ("number", "owner", "case"))
        self._noun_endings = frozenset(a + b + c for a in number for b in owner for c in case)
        self._object_endings = tuple(endings["object"])
        self._breaks = PAUSES | self.grammar["joiners"]

    def noun(self, word: str) -> frozenset[str]:
        word = word.partition("'")[0]
        for length in range(min(len(word), self._longest_noun), 1, -1):
            if word[:length] in self._nouns and word[length:] in self._noun_endings:
                return self._nouns[word[:length]]
        return NOTHING

    def claims(self, sentence: Sentence) -> Iterator[Claim]:
        words = sentence.words
        if self.last_words.isdisjoint(words):
            return
        grammar, start = self.grammar, 0
        hearsay = not grammar["hearsay"].isdisjoint(words)
        for at, word in enumerate(sentence.stated):
            if word in self._breaks:
                start = at + 1
            if word not in self.last_words:
                continue
            following = words[at + 1] if at + 1 < len(words) else ""
            kinds, first, own = self._verb(words, at, following)
            if not kinds or following in grammar["doubts"]:
                continue
            clause = words[max(start, first - _REACH) : first]
            own = own or not grammar["fresh"].isdisjoint(clause)
            if not grammar["gates"].isdisjoint(clause):
                continue
            is_dated = any("'" in word and word.partition("'")[0] in grammar["months"] for word in clause[-2:])
            is_field = not clause and words[start - 1 : start] == [":"] and not sentence.announces
            if own or not (hearsay or is_field or is_dated):
                yield self._claim(kinds, clause, own)

    def _verb(self, words: list[str], at: int, following: str) -> tuple[frozenset[str], int, bool]:
        """The kinds of the finished verb that ends at this place, where it begins, and whether it is the speaker's."""
        own_state = following in self.grammar["standing_own"]
        noun = at - 1 - (words[at - 1] in self.grammar["adverbs"])  # "Ödemeniz başarıyla alındı."
        for first in (noun, at) if noun >= 0 else (at,):
            verb = f"{words[first]} {words[at]}" if first < at else words[at]
            if verb in self._own:
                return self._own[verb], first, True
            if verb in self.past:
                return self.past[verb], first, False
            if verb in self._participles and (own_state or following in self.grammar["standing"]):
                return self._participles[verb], first, own_state
        is_last = not following or following in self._breaks or following in self.grammar["standing"]
        return DO if is_last and words[at] in self.grammar["finished"] else NOTHING, at, False

    def _claim(self, kinds: frozenset[str], clause: list[str], own: bool) -> Claim:
        said = [word for word in clause if word not in self.grammar["adverbs"]]
        nouns = [self.noun(word) or frozenset({word.partition("'")[0]}) for word in said]
        # The object is the last noun, unless its ending marks an earlier one: "parayı Ali'ye gönderdim".
        is_dative = not kinds & DO and "".join(said[-1:]).endswith(("a", "e"))
        objects = [self.noun(word) for word in said if is_dative and word.endswith(self._object_endings)]
        head = next((noun for noun in reversed(nouns + objects) if noun and "fillers" not in noun), NOTHING)
        things = NOTHING.union(*nouns)
        return Claim(kinds, head, things, things, own)


def _softened(stem: str) -> str:
    """A last p, t or k may soften before a vowel: hesap, hesabı."""
    return stem[:-1] + _SOFTENED.get(stem[-1], stem[-1])


def _passives(stem: str, endings: list[str]) -> list[str]:
    """After a vowel the passive is -n, after l it is -In, and otherwise -Il."""
    if stem[-1] in "aeiou":
        return [stem + end for end in endings if len(end) == 1]
    last = "n" if stem[-1] == "l" else "l"
    return [form + end for form in {stem, _softened(stem)} for end in endings if end[1:] == last]
