"""Cuts an answer into sentences of plain words, leaving out what it only quotes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PAUSES = frozenset(",;:()—|")

_UNMARKED = tuple(zip("ıçğöşüâîû’“”–", 'icgosuaiu\'""—', strict=True))  # noqa: RUF001
_SHORTENED = (("can't", "can not"), ("cannot", "can not"), ("n't", " not"), ("'ve", " have"), ("'ll", " will"))
# No class holds its own opening mark, so a mark that is never closed is scanned past once.
_QUOTED = re.compile(r"""\"[^"\n]*"|'(?<!\w')[^'\n]*'(?!\w)|\n *>.*""")
_TOKEN = re.compile(r"[^\W_]+(?:[-.@'/][^\W_]+)*|[,;:()—|$€£₺.!?\n]")
_ENDS = frozenset(".!?\n")


class Sentence(NamedTuple):
    words: list[str]
    """Its words and pauses."""
    end: str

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


def sentences(answer: str, drafts: frozenset[str]) -> Iterator[Sentence]:
    """Reading stops where a draft is introduced."""
    text = plain(answer).replace("\r", "")
    if text.lstrip().startswith(("{", '["', "[{")):
        text = text.replace("\\n", "\n").replace('"', "\n")  # In JSON, the strings are the answer.
    text = _QUOTED.sub(" it ", "\n" + "\n".join(text.split("```")[::2]))
    words: list[str] = []
    for token in _TOKEN.findall(text + "\n"):
        if token not in _ENDS:
            words.append(token)
        elif words:
            yield Sentence(words, token)
            if words[-1] == ":" and not drafts.isdisjoint(words):
                return
            words = []
