"""Finds any number of strings in a text, in a time that does not grow with their number."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

_FEW = 64
_START = 3


class Search:
    """For strings of at least three characters. A pattern of them would compile slowly, and stay in `re`'s cache."""

    def __init__(self, sought: Iterable[str]) -> None:
        self._sought = set(sought)
        self._lengths: dict[str, set[int]] = {}
        for one in self._sought:
            self._lengths.setdefault(one[:_START], set()).add(len(one))

    def __bool__(self) -> bool:
        return bool(self._sought)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._sought) <= _FEW:
            for one in self._sought:
                end = 0
                while (start := text.find(one, end)) >= 0:
                    yield start, (end := start + len(one))
            return
        for start in range(len(text) - _START + 1):
            for length in self._lengths.get(text[start : start + _START], ()):
                if start + length <= len(text) and text[start : start + length] in self._sought:
                    yield start, start + length

    def split(self, text: str) -> list[str]:
        """The rest of the text, with a string that was found between each two parts. The longer wins an overlap."""
        spans = sorted(self.spans(text), key=lambda span: (span[0] - span[1], span[0]))
        if not spans:
            return [text]
        taken, cuts = bytearray(len(text)), [0, len(text)]
        for start, end in spans:
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                cuts += start, end
        return [text[start:end] for start, end in pairwise(sorted(cuts))]
