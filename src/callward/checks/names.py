"""What the name of an argument says about it. `roles` adds the evidence of the value."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache

from callward.checks.vocabulary import ENDINGS, NAMES

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LONGEST_PHRASE = 3
_MOST_WORDS = 6


class Kind(Enum):
    """What a name says. Each kind has a list in the vocabulary."""

    IDENTIFIER = "identifier"  # order_id, path: a subject, whatever the value looks like
    THING = "thing"  # order, to: a subject, unless the value describes it in prose
    MATTER = "matter"  # issue, task: may be summed up in a word, so a subject only if the value has a number
    LABEL = "label"  # name, key: read with the word before it; alone, a subject if the value is one word
    SECONDARY = "secondary"  # cc, from, transaction_id: a retry may change it, so it is a subject only for want of any
    AMOUNT = "amount"
    TEXT = "text"
    POSTAL = "postal"
    DATA = "data"  # value, code: never a subject, and text if it reads so
    MINTED = "minted"  # anywhere in a name
    MEANS = "means"  # of payment
    OTHER = "other"
    UNKNOWN = "unknown"


SUBJECT_KINDS = frozenset({Kind.IDENTIFIER, Kind.THING, Kind.MATTER, Kind.LABEL, Kind.SECONDARY})

_COUNTABLE = (Kind.THING, Kind.MATTER, Kind.SECONDARY, Kind.UNKNOWN)
_KINDS = {word: kind for kind in Kind for word in NAMES.get(kind.value, ())}

# These lists only shape how a name is read.
_REQUEST = NAMES["request"]  # minted if it is the whole name: request_id, but not pull_request_id
_FILLERS = NAMES["filler"]  # may stand before such a name
_COUNTING = NAMES["counting"]  # begins an amount: num_seats
_REPLACEMENTS = NAMES["replacement"]  # begins what is to be set, which is not what the write is about: new_name
_PREPOSITIONS = NAMES["preposition"]  # ends the part that matters: reason_for_refund
_QUALIFIED = NAMES["label"] | NAMES["qualified"]  # read with the word before it: order_code, country_code
_PROPER_NAME = NAMES["proper"]  # the labels that may be several words long
_CREATING = NAMES["creating"]  # in a tool's name, makes what the name goes on to say: create_order
_SENDING = NAMES["sending"]  # makes it too, unless it is a thing that may exist already: send_message, not send_invoice
_DEEDS = NAMES["deed"]  # begins a tool's name, and is what it makes: refund_order


def kind_of(name: str, parent: str = "") -> Kind:
    """The kind of the argument `name`, which is a field of the argument `parent` if that is given."""
    words, above = words_of(name)[-_MOST_WORDS:], words_of(parent)[-_MOST_WORDS:]
    kind, inherited = _read(words), _read(above)
    if inherited in (Kind.MINTED, Kind.MEANS) and kind not in (Kind.AMOUNT, Kind.TEXT):
        return inherited
    if inherited is Kind.POSTAL and kind is not Kind.IDENTIFIER:
        return inherited
    if len(words) == 1 and above and _is_qualified(words[0]):
        return _read(above + words)
    return inherited if kind is Kind.UNKNOWN and inherited is Kind.AMOUNT else kind


def words_of(name: str) -> list[str]:
    """`müşteriId` is `musteri`, `id`. Digits are dropped."""
    if not name.isascii():
        name = unicodedata.normalize("NFKD", name.replace("ı", "i")).encode("ascii", "ignore").decode()
    return [word.lower() for word in _WORD.findall(name)]


def names_means_of_payment(words: list[str]) -> bool:
    """Whether any of the words, or two of them together, is a means of payment."""
    return any(_head(words[:end])[0] is Kind.MEANS for end in range(1, len(words) + 1))


@lru_cache(maxsize=4096)
def names_what_is_made(name: str, tool: str) -> bool:
    """Whether the argument is the id of what the tool makes, as `refund_id` is to `create_refund`."""
    words, action = words_of(name)[-2:], words_of(tool)
    if len(words) < 2 or not action or not _is_qualified(words[1]):
        return False
    noun, action = words[0], _before_preposition(action)
    if noun in _DEEDS and noun == action[0]:
        return True
    verbs = _CREATING if _KINDS.get(noun) is Kind.THING else _CREATING | _SENDING
    return not verbs.isdisjoint(action) and [word for word in action if word not in verbs][-1:] == [noun]


def _before_preposition(words: list[str]) -> list[str]:
    return words[: next((at for at in range(1, len(words) - 1) if words[at] in _PREPOSITIONS), len(words))]


def _read(words: list[str]) -> Kind:
    if not words:
        return Kind.UNKNOWN
    unfilled = words[1:] if words[0] in _FILLERS else words
    if {"_".join(words), "_".join(unfilled)} & _REQUEST or any(_KINDS.get(word) is Kind.MINTED for word in words):
        return Kind.MINTED
    if len(words) > 1 and words[0] in _COUNTING and _head(words)[0] in _COUNTABLE:
        return Kind.AMOUNT
    kind = _read_from_the_end(_before_preposition(words))
    if kind in (Kind.AMOUNT, Kind.TEXT, Kind.POSTAL):
        return kind
    if names_means_of_payment(words):
        return Kind.MEANS
    if len(words) > 1 and words[0] in _REPLACEMENTS:
        return Kind.DATA
    return kind


def _read_from_the_end(words: list[str]) -> Kind:
    """In English and in Turkish the last word says what a thing is: `order_status` is a status."""
    kind, before = _head(words)
    if not before:
        return kind
    qualifier = _head(before)[0]
    if kind is Kind.UNKNOWN:
        earlier = _read_from_the_end(before)
        return Kind.UNKNOWN if earlier in SUBJECT_KINDS else earlier
    if len(before) == len(words) - 1 and _is_qualified(words[-1]):
        if qualifier in (Kind.SECONDARY, Kind.OTHER):
            return qualifier
        if _stem(words[-1]) in _PROPER_NAME and qualifier in SUBJECT_KINDS:
            kind = Kind.LABEL if qualifier is Kind.MATTER else Kind.THING
        elif kind is Kind.IDENTIFIER or qualifier in SUBJECT_KINDS:
            kind = Kind.IDENTIFIER
        elif qualifier is not Kind.UNKNOWN:
            return Kind.OTHER
    if kind in SUBJECT_KINDS and _KINDS.get(words[0]) is Kind.SECONDARY:
        return Kind.SECONDARY
    return kind


def _head(words: list[str]) -> tuple[Kind, list[str]]:
    """The kind of the longest known phrase that ends the name, and the words before it."""
    for start in range(max(0, len(words) - _LONGEST_PHRASE), len(words)):
        if kind := _KINDS.get(_stem("_".join(words[start:]))):
            return kind, words[:start]
    return Kind.UNKNOWN, words[:-1]


def _is_qualified(word: str) -> bool:
    return _stem(word) in _QUALIFIED


def _stem(word: str) -> str:
    if word in _KINDS or not word.endswith(ENDINGS):
        return word
    stems = [*map(word.removesuffix, ENDINGS), word.removesuffix("ies") + "y"]
    return next(filter(_KINDS.__contains__, stems), word)
