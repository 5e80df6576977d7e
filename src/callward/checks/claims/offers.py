"""The changes that a guard's writes offer, and which of those writes would make a claim true."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from callward.checks.claims.english import English
from callward.checks.claims.records import record_claims
from callward.checks.claims.replies import kinds_shown
from callward.checks.claims.sentences import fold, json_in, sentences
from callward.checks.claims.turkish import Turkish
from callward.checks.claims.vocabulary import DO, NOTHING, TALK, Claim

_NEAR = {
    kind: frozenset(others.split())
    for kind, others in {
        "add": "create update save invite register schedule book post assign share credit",
        "block": "update stop cancel",
        "book": "create schedule order update",
        "cancel": "delete remove close stop",
        "charge": "pay order book",
        "close": "update cancel block",
        "create": "add save schedule book register post",
        "credit": "refund pay deposit",
        "delete": "remove cancel",
        "deploy": "push post",
        "deposit": "refund pay transfer",
        "exchange": "update",
        "invite": "add create send share",
        "order": "book",
        "pay": "transfer charge order book",
        "post": "send create",
        "refund": "return credit",
        "register": "create add",
        "remove": "delete cancel update",
        "reschedule": "update",
        "return": "refund",
        "save": "create add update",
        "schedule": "create add book reschedule update",
        "send": "post share invite",
        "share": "send post grant",
        "transfer": "pay assign escalate",
        "unblock": "update",
        "update": "reschedule exchange save add remove assign",
    }.items()
}
"""The other kinds of write that a verb may be describing: to "add" a meeting is to create one."""
_VAGUE = frozenset(
    {"add", "approve", "close", "create", "credit", "grant", "reject", "remove", "return", "save", "share", "start"}
    | {"stop", "transfer", "update"}
)
"""Verbs with everyday senses too. They count only with a thing that a tool deals in."""
_MAKING = frozenset({"add", "create", "do", "schedule", "send", "start"})
"""Verbs whose noun may be the real change: `create_refund`, `send_money`."""
_MONEY = frozenset({"pay", "refund"})
_ANYTHING = "anything"
"""What every reply shows."""
_WORD = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Write(NamedTuple):
    """What is known of a tool that may change something."""

    name: str
    description: str = ""
    arguments: frozenset[str] | None = None
    claims: Sequence[str] = ()
    declared: bool = True
    """A contract says that it writes. Otherwise its name must."""


class Unbacked(NamedTuple):
    kinds: frozenset[str]
    tools: frozenset[str]
    """Any one of these, if done, would make the claim true."""


class _Offer(NamedTuple):
    kinds: frozenset[str]
    things: frozenset[str]
    mentions: frozenset[str]
    """Every kind and thing in its name, description and arguments. It may do these on the side."""


class Offers:
    def __init__(self, writes: Iterable[Write]) -> None:
        writes = list(writes)
        self._languages: tuple[English, Turkish] = _languages(NOTHING, NOTHING)
        self._looking = NOTHING.union(*(language.grammar["looking"] for language in self._languages))
        named = self._new_verbs(write.name for write in writes if write.declared)
        claimed = self._new_verbs(phrase for write in writes for phrase in write.claims)
        if named or claimed:
            self._languages = _languages(frozenset(named), frozenset(claimed))
        self._vague = _VAGUE | (named - claimed)
        self._drafts = NOTHING.union(*(language.grammar["drafts"] for language in self._languages))
        self._cheers = NOTHING.union(*(language.grammar["cheers"] for language in self._languages))
        self._offers = {write.name: self._offer(write) for write in writes}
        self._declared = {write.name for write in writes if write.declared}
        general = self._languages[0].grammar["general"]
        self._general = {write.name for write in writes if not general.isdisjoint(_words_and_pairs(write.name))}
        self._things = NOTHING.union(*(offer.things for offer in self._offers.values()))

    def changes_something(self, tool: str) -> bool:
        return tool in self._declared or (tool in self._offers and bool(self._offers[tool].kinds))

    def shown_by(self, replies: Iterable[str]) -> set[str]:
        """The kinds of change that these replies show to have happened."""
        return {kind for reply in replies for kind in (_ANYTHING, *kinds_shown(reply, *self._languages))}

    def unbacked(self, answer: str, done: Set[str], shown: Set[str] = NOTHING) -> list[Unbacked]:
        """The claims that no `done` tool makes true, and that do not merely pass on what a read has `shown`."""
        if not self._general.isdisjoint(done):
            return []
        found = []
        for claim in dict.fromkeys(self._claims(answer)):
            if claim.faint and (done or shown):
                continue
            kinds, backers = self._resolve(claim)
            if backers and backers.isdisjoint(done) and (claim.own or kinds.isdisjoint(shown)):
                found.append(Unbacked(kinds, backers))
        return found

    def _claims(self, answer: str) -> Iterator[Claim]:
        english, turkish = self._languages
        if record := json_in(answer):
            yield from record_claims(record, english, turkish)
        reporting = False
        for sentence in sentences(answer, self._drafts, self._cheers):
            for claim in (*english.claims(sentence, reporting), *turkish.claims(sentence)):
                reporting = True
                yield claim

    def _resolve(self, claim: Claim) -> tuple[frozenset[str], frozenset[str]]:
        """The claim's kinds, and the writes that would back it. There are none if no write offers such a change."""
        if TALK in claim.head and "send" not in claim.kinds:
            return NOTHING, NOTHING
        named = claim.head & self._languages[0].kinds if claim.kinds & _MAKING else NOTHING
        backers = self._backers(named, claim) if named else NOTHING
        if backers and "pay" in named and "send" in claim.kinds:  # Money that is sent may be going back.
            backers |= self._backers(frozenset({"refund"}), claim)
        # To send an invitation may be to send an email, but to send a refund is not.
        if backers or named & _MONEY:
            return named, backers
        return claim.kinds - DO, self._backers(claim.kinds - DO, claim)

    def _backers(self, kinds: frozenset[str], claim: Claim) -> frozenset[str]:
        offers, is_vague = self._offers, kinds <= self._vague
        near = kinds.union(*(_NEAR.get(kind, NOTHING) for kind in kinds))
        context = NOTHING if TALK in claim.context else claim.context & self._things
        things = claim.things & self._things or (context if is_vague or not claim.things else NOTHING)
        direct = {name for name, offer in offers.items() if offer.kinds & kinds}
        about = {name for name, offer in offers.items() if offer.kinds & near and offer.things & things}
        if not about and (not direct or (is_vague and claim.things - kinds)):
            return NOTHING
        able = {
            name
            for name, offer in offers.items()
            if offer.kinds & near or kinds & (offer.mentions - offer.things) or "update" in kinds
        }
        if not about:
            return frozenset(able)
        # The thing tells one tool from another, unless the rest of the clause points at the other.
        things |= context.difference(*(offers[name].things for name in about))
        others = direct if not is_vague and direct.isdisjoint(about) else NOTHING
        return frozenset(name for name in able if offers[name].mentions & things or name in others)

    def _offer(self, write: Write) -> _Offer:
        name = _words(write.name)
        kinds, things = self._read_phrase(name)
        if write.declared:
            summary = _words(write.description.partition(".")[0])[:4]
            if summary and self._verb(summary[0]):
                kinds |= self._read_phrase(summary)[0]
        for phrase in write.claims:
            more_kinds, more_things = self._read_phrase(_words(phrase))
            kinds, things = kinds | more_kinds, things | more_things
        mentions = things.union(
            *(
                self._verb(word) | self._noun(word)
                for word in _words(" ".join((write.description, *(write.arguments or ()))))
            )
        )
        return _Offer(kinds, things, mentions | kinds)

    def only_looks(self, name: str) -> bool:
        """Whether a tool's name says that it changes nothing, as `job_status` does and `update_status` does not."""
        words = _words(name)
        first = next((at for at, word in enumerate(words) if word in self._looking), None)
        if first is None or not {"and", "or", "in", "out"}.isdisjoint(words):
            return False
        return not any(self._verb(word) for word in words[:first])

    def _read_phrase(self, words: list[str]) -> tuple[frozenset[str], frozenset[str]]:
        """The kinds and things in a name such as `cancel_pending_order`, `orders.cancel` or `siparis_iptal`."""
        english = self._languages[0]
        verbs = [at for at in range(len(words)) if self._verb_at(words, at)]
        # In `order_cancel`, the first word could be a verb, but the second can only be one.
        sure = [at for at in verbs if words[at] not in english.nouns]
        if not self._looking.isdisjoint(words[: sure[0] if sure else None]):
            return NOTHING, NOTHING
        kinds = self._verb_at(words, (sure or verbs)[0]) if verbs else NOTHING
        small = english.grammar["prepositions"] | english.grammar["determiners"]
        nouns = [self._noun(word) for at, word in enumerate(words) if word not in small and at not in sure[:1]]
        if nouns and (kinds & _MAKING or not kinds):
            kinds |= nouns[-1] & english.kinds
        return kinds - DO, NOTHING.union(*nouns)

    def _new_verbs(self, phrases: Iterable[str]) -> set[str]:
        """The first word of each phrase that names no change that we know."""
        unread = (words for words in map(_words, phrases) if words and not self._read_phrase(words)[0])
        return {words[0] for words in unread if not self._verb(words[0])} - self._looking

    def _verb_at(self, words: list[str], at: int) -> frozenset[str]:
        return self._verb(" ".join(words[at : at + 2])) or self._verb(words[at])

    def _verb(self, word: str) -> frozenset[str]:
        english, turkish = self._languages
        return (
            english.verbs.get(word)
            or english.past.get(word)
            or turkish.verbs.get(word)
            or turkish.past.get(word, NOTHING)
        )

    def _noun(self, word: str) -> frozenset[str]:
        english, turkish = self._languages
        return english.nouns.get(word) or turkish.noun(word) or english.noun(word)


@lru_cache(maxsize=16)
def offers_of(writes: tuple[Write, ...]) -> Offers:
    return Offers(writes)


@lru_cache(maxsize=4)
def _languages(named: frozenset[str], claimed: frozenset[str]) -> tuple[English, Turkish]:
    """With the verbs that only the tools' names, and only their contracts, teach."""
    return English(named | claimed), Turkish(claimed)


def _words_and_pairs(text: str) -> list[str]:
    words = _words(text)
    return [*words, *map(" ".join, pairwise(words))]


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(_HUMP.sub(" ", text)))
