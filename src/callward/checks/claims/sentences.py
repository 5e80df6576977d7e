"""Cuts an answer into sentences of plain words, leaving out what it only quotes."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

PAUSES = frozenset(",;:()—|")

_UNMARKED = tuple(zip("ıçğöşüâîû’“”–", 'icgosuaiu\'""—', strict=True))  # noqa: RUF001
_SHORTENED: tuple[tuple[str, str], ...] = (
    ("can't", "can not"),
    ("cannot", "can not"),
    ("n't", " not"),
    ("'ve", " have"),
    ("'ll", " will"),
)
_SHORTENED += (("'re ", " are "), ("'s been", " has been"), ("it's", "it is"), ("that's", "that is"))
# No class holds its own opening mark, so a mark that is never closed is scanned past once.
_QUOTED = re.compile(r"""\"[^"\n]*"|'(?<!\w')[^'\n]*'(?!\w)|\n *>.*""")
_TOKEN = re.compile(r"[^\W_]++(?:[-.@'/][^\W_]++|[:,](?<=\d.)\d++)*+|[,;:()—|$€£₺.!?\n✅✔✓☑🎉]|\[x]|## ")
_TICKS = frozenset({"[x]", *"✅✔✓☑🎉"})
_JSON = re.compile(r"""(?:```\w*|<\w+>)?\s*(?=\{|\[\s*["{])""")
_HEADING = "## "
_MARKS = _TICKS | {_HEADING, *".!?\n"}


class Sentence(NamedTuple):
    words: list[str]
    """Its words and pauses."""
    end: str
    is_title: bool
    """It is a heading, or opens the answer outside a list."""
    announces: bool
    """It has a tick, or follows words such as "All set"."""

    @property
    def stated(self) -> list[str]:
        """The words without a closing question: "I have sent it, is that all?" states its first part."""
        if self.end != "?":
            return self.words
        return self.words[: max((at for at, word in enumerate(self.words) if word in PAUSES), default=0)]


def fold(text: str) -> str:
    """Lower case without Turkish marks, since both are often typed loosely."""
    if text.isascii():
        return text.lower()
    text = text.replace("İ", "i").lower()
    for marked, plain in _UNMARKED:
        text = text.replace(marked, plain)
    return text


def plain(answer: str) -> str:
    """Folded, with short forms written out."""
    text = fold(answer)
    for short, full in _SHORTENED:
        text = text.replace(short, full)
    return text


def json_in(answer: str) -> str:
    """The answer from its first bracket, if it opens with JSON, bare or wrapped. Otherwise empty."""
    opening = _JSON.match(answer.lstrip())
    return answer.lstrip()[opening.end() :] if opening else ""


def sentences(answer: str, drafts: frozenset[str], cheers: frozenset[str]) -> Iterator[Sentence]:
    """Reading stops where a draft is introduced."""
    text = plain(answer).replace("\r", "")
    is_title, ticked, cheered = not text.lstrip().startswith(("- ", "* ")), False, False
    if record := json_in(text):  # In JSON, the strings are the answer.
        text, is_title = record.replace("```", "").replace("\\n", "\n").replace('"', "\n"), False
    text = _QUOTED.sub(" it ", "\n" + "\n".join(text.split("```")[::2]))
    cheer_starts = {cheer.partition(" ")[0] for cheer in cheers}
    words: list[str] = []
    for token in _TOKEN.findall(text + "\n"):
        if token not in _MARKS:
            words.append(token)
            continue
        is_title, ticked = is_title or token == _HEADING, ticked or token in _TICKS
        if words:  # A tick after words ends them, as a full stop does.
            if words[0] in cheer_starts and " ".join(takewhile(lambda word: word not in PAUSES, words)) in cheers:
                cheered = True
            yield Sentence(words, token, is_title, ticked or cheered)
            if words[-1] == ":" and not drafts.isdisjoint(words):
                return
            words, is_title, ticked = [], False, False
