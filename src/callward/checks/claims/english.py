"""Claims in English: "I have refunded it", "it has been refunded", "the refund is complete" and "Refund issued."."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from callward.checks.claims.sentences import PAUSES, Sentence
from callward.checks.claims.vocabulary import DO, NOTHING, TALK, Claim, Meanings, meanings, vocabulary

_REACH = 20
"""How many words a phrase may run to. It keeps the time linear."""
_SENT = frozenset({"pay", "refund", "send"})
"""What is "on its way" because it was just sent. An order on its way was placed long before."""
_FILE = re.compile(r"[^@]+\.(?!com$|org$|net$)[a-z]{2,4}")


class _Verb(NamedTuple):
    """A finished verb, and the words around it in its clause."""

    kinds: frozenset[str]
    word: str
    before: list[str]
    chain: list[str]
    """Its auxiliaries and adverbs. A negation or a modal is neither, so it parts the verb from its subject."""
    after: list[str]
    fresh: bool


class English:
    def __init__(self, more_verbs: Iterable[str] = ()) -> None:
        """Each of `more_verbs` is a kind of its own."""
        words = vocabulary("en")
        self.grammar = grammar = words.grammar
        self._irregular = words.lists["irregular"]
        verbs = [*words.entries("verbs"), *((verb, verb) for verb in more_verbs)]
        nouns = [*words.entries("nouns"), *((noun, TALK) for noun in grammar["talk"])]
        self.kinds = frozenset(kind for _, kind in verbs)
        self.verbs = meanings((form, kind) for verb, kind in verbs for form in _with_s(verb))
        self.past = meanings((form, kind) for verb, kind in verbs for form in self._past(verb))
        self.nouns = meanings((form, thing) for noun, thing in nouns for form in _with_s(noun))
        self._starts = frozenset(form.split()[0] for form in (*self.past, *grammar["finished"], *grammar["managed"]))
        self._starts |= grammar["under_way"]
        self._breaks = PAUSES | grammar["contrasts"]
        self._auxiliaries = grammar["perfect"] | grammar["present"] | grammar["past"] | {"been"}
        self._chained = self._auxiliaries | grammar["adverbs"]
        self._clause_ends = self._breaks | self._auxiliaries | grammar["joiners"] | grammar["relatives"] - {"that"}
        self._phrase_ends = self._clause_ends | grammar["prepositions"] | grammar["asides"] | grammar["particles"]
        self._empty = grammar["determiners"] | grammar["adverbs"] | grammar["fillers"]

    def noun(self, word: str) -> frozenset[str]:
        """A noun that we do not know stands for itself, so that it can meet a word in a tool's name."""
        word = word.removesuffix("'s")
        return self.nouns.get(word) or frozenset({"file" if _FILE.fullmatch(word) else word.removesuffix("s")})

    def claims(self, sentence: Sentence, reporting: bool) -> Iterator[Claim]:
        """`reporting` says that an earlier sentence made a claim, so a list's bare lines may add to it."""
        words, grammar = sentence.words, self.grammar
        if self._starts.isdisjoint(words):
            return
        start, supposed, speaking, hearsay = 0, False, False, False
        subject: list[str] = []
        for at, word in enumerate(sentence.stated):
            if word in self._breaks:
                start, supposed, subject = at + 1, False, []
            elif word in grammar["conditions"] or (word == "had" and at == start):
                supposed, speaking = True, False
            elif word in grammar["negations"]:
                speaking, subject = False, []
            elif word in grammar["speakers"]:
                speaking = not supposed
            elif word in grammar["hearsay"]:
                hearsay = True
            if supposed or word not in self._starts or not (verb := self._verb(words, start, at)):
                continue
            if not grammar["gates"].isdisjoint(self._after_for(verb)) or (self._is_history(verb) and not verb.fresh):
                continue
            last = verb.before[-1] if verb.before else ""
            claim = None
            if word in grammar["managed"] or (last in grammar["speakers"] and not self._is_passive(verb)):
                claim = self._active(verb, own=True) if speaking and self._is_deed(verb) else None
            elif self._is_passive(verb):
                is_news = self._is_news(verb) or (sentence.announces and self._is_particular(verb))
                is_faint = not is_news and (verb.kinds == DO or sentence.end == "!") and self._is_theirs(verb)
                is_claim = (is_news or is_faint) and (verb.fresh or not (hearsay or "already" in verb.chain))
                subject = self._subject(verb.before or _before_brackets(words, start)) if is_claim else []
                claim = self._claim(verb, subject, verb.fresh)._replace(faint=is_faint) if subject else None
            elif last in grammar["joiners"] and subject:
                claim = self._claim(verb, subject, verb.fresh)
            elif speaking and (last in grammar["joiners"] or (not last and words[start - 1] == ",")):
                claim = self._active(verb, own=True) if self._has_object(verb) or (last and not verb.after) else None
            elif not hearsay and at < _REACH:
                claim = self._headline(verb, sentence, start == 0, reporting)
            if claim and (word not in grammar["under_way"] or claim.head & _SENT):
                yield claim

    def _past(self, verb: str) -> list[str]:
        """Every spelling of the ending is taken: a wrong one is no word, so it does no harm."""
        head, space, particle = verb.partition(" ")
        regular = [head + "d"] if head.endswith("e") else [head + "ed", head + head[-1] + "ed"]
        regular += [head[:-1] + "ied"] if head.endswith("y") else []
        return [form + space + particle for form in self._irregular.get(head, regular)]

    def _verb(self, words: list[str], start: int, at: int) -> _Verb | None:
        grammar, forms, stem = self.grammar, self.past, at
        if words[at] in grammar["managed"] and words[at + 1 : at + 2] == ["to"]:
            forms, stem = self.verbs, at + 2 + (words[at + 2 : at + 3] == ["successfully"])
        first, floor = at, max(start, at - _REACH)
        if is_sent := words[at] in grammar["under_way"] and words[max(at - 2, 0) : at - 1] == ["on"]:
            form, end, first = "done", at + 1, at - 2
        elif found := self._form(words, stem, forms):
            form, end = found
        else:
            return None
        chain_end = first
        while first > floor and (words[first - 1] in self._chained or words[first - 2 : first] == ["ahead", "and"]):
            first -= 1
        chain, after = words[first:chain_end], words[end : end + _REACH]
        fresh = not grammar["fresh"].isdisjoint(chain) or "successfully" in after[:2] or words[0] == "done"
        fresh = fresh or ("ago" in after and not grammar["moments"].isdisjoint(after))
        word = words[at] if stem > at else form
        kinds = forms.get("sent" if is_sent else form, DO)
        return _Verb(kinds, word, words[max(start, first - _REACH) : first], chain, after, fresh)

    def _form(self, words: list[str], at: int, forms: Meanings) -> tuple[str, int] | None:
        """A verb and where it ends. Its particle may follow its object: "turned roaming on"."""
        ahead = _up_to(words[at + 2 : at + 6], self._clause_ends)
        parted = [(f"{words[at]} {word}", at + 1) for word in ahead if word in self.grammar["particles"]]
        whole = [(" ".join(words[at:end]), end) for end in (at + 2, at + 1) if end <= len(words)]
        known = (one for one in (*parted, *whole) if one[0] in forms or one[0] in self.grammar["finished"])
        return next(known, None)

    def _after_for(self, verb: _Verb) -> list[str]:
        return [word for before, word in pairwise(verb.after) if before == "for"]

    def _is_history(self, verb: _Verb) -> bool:
        clause = verb.before[-4:] + verb.chain + _up_to(verb.after, self._clause_ends)
        is_the_firms = verb.before[-1:] == ["we"] and "on" in clause
        is_dated = is_the_firms or not self.grammar["history"].isdisjoint([*clause, *map(" ".join, pairwise(clause))])
        return is_dated and self.grammar["perfect"].isdisjoint(verb.chain)

    def _is_passive(self, verb: _Verb) -> bool:
        is_state = verb.word in self.grammar["finished"] and verb.word not in ("complete", "successful", "done")
        return is_state or not (self._auxiliaries - self.grammar["perfect"]).isdisjoint(verb.chain)

    def _is_deed(self, verb: _Verb) -> bool:
        """Not "I am able to", nor "I have confirmed that", nor "the file that we created"."""
        if verb.word in self.grammar["managed"]:
            return verb.word != "able" or not {"was", "were", "been"}.isdisjoint(verb.chain)
        has_object = bool(verb.after) and verb.after[0] not in self._clause_ends
        return verb.word != "confirmed" and (has_object or len(verb.before) == 1)

    def _is_news(self, verb: _Verb) -> bool:
        """Whether a passive reports a change, and not a state ("is booked") or history ("was booked on 4 May")."""
        grammar = self.grammar
        if verb.fresh:
            return True
        if not grammar["asides"].isdisjoint(verb.before) or "by" in verb.after[:2]:
            return False
        if not grammar["past"].isdisjoint(verb.chain):
            return grammar["times"].isdisjoint(verb.before + verb.after)
        return "been" in verb.chain or verb.word in grammar["finished"]

    def _is_particular(self, verb: _Verb) -> bool:
        """Whether "is booked" is said of one thing, and not as a rule: "refunds are issued within a week"."""
        grammar = self.grammar
        is_one = not grammar["definite"].isdisjoint(verb.before) or any(map(str.isdigit, verb.before))
        is_rule = not (grammar["conditions"].isdisjoint(verb.after) and grammar["rules"].isdisjoint(verb.after))
        is_present = not grammar["present"].isdisjoint(verb.chain)
        return is_one and is_present and not is_rule and grammar["asides"].isdisjoint(verb.before)

    def _is_theirs(self, verb: _Verb) -> bool:
        return not self.grammar["listeners"].isdisjoint(verb.before) and self._is_particular(verb)

    def _subject(self, words: list[str]) -> list[str]:
        """The noun phrase that a passive is about. None if it is denied, or the passive only describes a noun."""
        grammar = self.grammar
        if "that" in words and not grammar["negations"].isdisjoint(words):
            return []
        for at in range(len(words) - 2, -1, -1):
            ends_a_clause = words[at] == "and" and (at == 0 or not self._starts.isdisjoint(words[:at]))
            if ends_a_clause or (words[at] == "that" and at) or words[at] in grammar["asides"]:
                words = words[at + 1 :]
                break
        if words == ["that"]:
            return words
        if not words or words[-1] in grammar["relatives"] or not grammar["negations"].isdisjoint(words):
            return []
        return _up_to(words, self._phrase_ends)

    def _has_object(self, verb: _Verb) -> bool:
        """Tells "sent the email" from "sent emails", which may be a heading."""
        opens = verb.after[0] if verb.after else " "
        is_coded = opens in self.nouns and any(map(str.isdigit, "".join(verb.after[1:2])))
        is_object = opens in self.grammar["determiners"] or not opens.isalpha() or is_coded
        return is_object and opens not in PAUSES | {" "} and verb.word in self.past and verb.word != "confirmed"

    def _headline(self, verb: _Verb, sentence: Sentence, opens: bool, reporting: bool) -> Claim | None:
        """With words left out: "Sent the email", "Email sent". In a list, it is more often a record's field."""
        is_label = sentence.end == "\n" and len(sentence.words) == 1  # A heading such as "Sent".
        is_first = opens and not is_label and (sentence.is_title or sentence.end == "!")
        is_loud = is_first or sentence.announces
        stands_out = is_loud or reporting or verb.fresh or (opens and sentence.end != "\n")
        if not stands_out or not self.grammar["negations"].isdisjoint(verb.before):
            return None
        if not verb.before:
            may_be_an_order = verb.word in self.verbs
            is_field = verb.chain or "by" in verb.after or ":" in verb.after[:2]
            is_short = is_loud and not is_field and verb.after[:1] in ([], ["to"], ["into"], ["and"], ["—"])
            is_deed = verb.fresh or ((is_short or self._has_object(verb)) and not may_be_an_order)
            return self._active(verb, verb.fresh) if is_deed else None
        is_coded = is_loud and verb.before[0] in self.nouns and not verb.before[-1].isalpha()
        is_ticked = sentence.announces and not verb.after and not verb.chain
        is_named = verb.before[-1] in self.nouns or is_coded or is_ticked
        stops = not verb.after or verb.after[0] in ("to", "for", "and", "(", ",", "—", ":" if is_first else "")
        has_no_article = (self.grammar["determiners"] - {"all"}).isdisjoint(verb.before)
        is_bare = is_named and stops and has_no_article and self._phrase_ends.isdisjoint(verb.before)
        return self._claim(verb, verb.before, verb.fresh) if len(verb.before) <= 3 and (verb.fresh or is_bare) else None

    def _active(self, verb: _Verb, own: bool) -> Claim | None:
        if verb.after and verb.after[0] in self.grammar["negations"]:
            return None
        is_linked = verb.kinds == DO and verb.after[:1] in (["of"], ["with"])  # "Took care of the refund."
        return self._claim(verb._replace(before=[]), _up_to(verb.after[is_linked:], self._phrase_ends), own)

    def _claim(self, verb: _Verb, phrase: list[str], own: bool) -> Claim:
        nouns = [word for word in phrase if word not in self._empty]
        # A code follows the noun that it names: "order W-1".
        head = next((self.noun(word) for word in reversed(nouns) if word in self.nouns or word.isalpha()), NOTHING)
        before = verb.before[verb.before.index(phrase[0]) :] if phrase and phrase[0] in verb.before else []
        after = _up_to(verb.after, self._clause_ends)
        context = NOTHING.union(*(self.nouns[word] for word in before + after if word in self.nouns))
        if self._has_outline(phrase):
            head = frozenset({TALK})
        if self._has_outline(after):
            context |= {TALK}
        return Claim(verb.kinds, head, NOTHING.union(*map(self.noun, nouns)), context, own)

    def _has_outline(self, words: list[str]) -> bool:
        return any(a in self.grammar["articles"] and b in self.grammar["outlines"] for a, b in pairwise(words))


def _up_to(words: list[str], ends: frozenset[str]) -> list[str]:
    return words[: next((at for at, word in enumerate(words) if word in ends), None)]


def _before_brackets(words: list[str], start: int) -> list[str]:
    """The subject of "your order (W-1) has been cancelled"."""
    recent = words[max(start - 2 * _REACH, 0) : start]
    return recent[: recent.index("(")] if recent[-1:] == [")"] and "(" in recent else []


def _with_s(word: str) -> list[str]:
    head, space, rest = word.partition(" ")
    forms = [head, head + "es" if head.endswith(("s", "sh", "ch", "x")) else head + "s"]
    forms += [head[:-1] + "ies"] if head.endswith("y") else []
    return [form + space + rest for form in forms]
