"""Keeps sensitive arguments out of the journal, also where a reply echoes them, in any common spelling."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from callward.checks.canonical import canonical
from callward.engine.cached import cached
from callward.engine.hashing import digest
from callward.engine.operations.search import Search

# A shorter value turns up inside other text by chance, so it is hidden only where it stands alone.
_SHORTEST_ECHO = 3
_SHORTEST_SKELETON = 8
_MARK = re.compile(r"\[sensitive (number )?([0-9a-f]{16})\]")
_ESCAPE = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+|\\+[nrt]")
_PUNCTUATION = re.compile(r"[\W_]+")


def sensitive_texts(args: dict[str, Any], names: frozenset[str]) -> list[str]:
    """Every text and number inside the named arguments, longest first."""
    texts = {text for name in names if name in args for text in _texts(args[name])}
    return sorted(texts, key=lambda text: (-len(text), text))


def is_concealed(text: str) -> bool:
    """Whether a `Seal` has hidden some of it."""
    return "[sensitive" in text


class Seal:
    """Swaps one call's sensitive values for keyed hashes. An identical call can swap them back."""

    def __init__(self, secret: bytes, args: dict[str, Any], names: frozenset[str]) -> None:
        self._secret, self._args, self._names = secret, args, names
        self._spellings: dict[str, tuple[list[str], str]] = {}
        self._searches: dict[int, tuple[Search, Search]] = {}

    @cached
    def _known(self) -> set[str]:
        return {text for name in self._names & self._args.keys() for text in _texts(self._args[name])}

    @cached
    def _echoable(self) -> list[str]:
        """Shortest first."""
        return sorted((text for text in self._known if len(text) >= _SHORTEST_ECHO), key=len)

    @cached
    def _exact(self) -> Search:
        return Search(self._echoable)

    @cached
    def _by_hash(self) -> dict[str, str]:
        return {digest(self._secret, text, 8): text for text in self._known}

    @cached
    def _spellings_by_hash(self) -> dict[str, str]:
        return {digest(self._secret, one, 8): one for text in self._echoable for one in self._spelt(text)[0]}

    def arguments(self) -> dict[str, Any]:
        return {
            name: self._mark(canonical(value)) if name in self._names else self.conceal(value)
            for name, value in self._args.items()
        }

    def conceal(self, value: Any) -> Any:
        return _map_leaves(value, self._conceal)

    def reveal(self, value: Any) -> Any:
        def original(mark: re.Match[str]) -> str:
            return self._by_hash.get(mark[2]) or self._spellings_by_hash.get(mark[2], mark[0])

        def reveal(leaf: Any) -> Any:
            if not isinstance(leaf, str):
                return leaf
            if (mark := _MARK.fullmatch(leaf)) and mark[1] and mark[2] in self._by_hash:
                return json.loads(self._by_hash[mark[2]])
            return _MARK.sub(original, leaf)

        return _map_leaves(value, reveal)

    def _conceal(self, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            is_secret = _is_number(leaf) and canonical(leaf) in self._known
            return self._mark(canonical(leaf), "number ") if is_secret else leaf
        if leaf in self._known:
            return self._mark(leaf)
        pieces = self._exact.split(leaf)  # the text's own parts, with an echo between each two
        spellings, skeletons = self._respelt_in(sum(map(len, pieces[::2])))
        pieces = [one for at, piece in enumerate(pieces) for one in ([piece] if at % 2 else spellings.split(piece))]
        if skeletons and any(skeletons.spans(_skeleton(" ".join(pieces[::2])))):
            return "[sensitive]"  # Its place cannot be told, so the whole text goes.
        marks = {echo: self._mark(echo) for echo in set(pieces[1::2])}
        return "".join(marks[piece] if at % 2 else piece for at, piece in enumerate(pieces))

    def _respelt_in(self, length: int) -> tuple[Search, Search]:
        """For the spellings and the skeletons of the values that could be in a text of this length."""
        # No spelling is under a quarter of its value's length, so a large value costs nothing in a small reply.
        # The bound is rounded up, so that few searches are ever built.
        count = bisect_right(self._echoable, 1 << (4 * length).bit_length(), key=len)
        if count not in self._searches:
            spelt = [self._spelt(text) for text in self._echoable[:count]]
            self._searches[count] = (
                Search(one for others, _ in spelt for one in others),
                Search(skeleton for _, skeleton in spelt if len(skeleton) >= _SHORTEST_SKELETON),
            )
        return self._searches[count]

    def _spelt(self, text: str) -> tuple[list[str], str]:
        """Its other spellings that can be swapped back, and its skeleton."""
        if text not in self._spellings:
            plain = (text, text.lower(), text.upper(), "".join(text.split()))
            escaped = [json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)]
            quoted = [
                quote(text, errors="replace"),
                quote(text, "", errors="replace"),
                quote_plus(text, errors="replace"),
            ]
            others = {one for one in (*plain, *escaped, *quoted) if len(one) >= _SHORTEST_ECHO} - {text}
            self._spellings[text] = list(others), _skeleton(text)
        return self._spellings[text]

    def _mark(self, text: str, kind: str = "") -> str:
        return f"[sensitive {kind}{digest(self._secret, text, 8)}]"


def _skeleton(text: str) -> str:
    """Its letters and digits, whatever their case, escapes and spacing."""
    return _PUNCTUATION.sub("", _ESCAPE.sub(_unescaped, unquote(text)).casefold())


def _unescaped(escape: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(json.loads('"{}"'.format(re.sub(r"\\+", r"\\", escape[0]))))
    return escape[0]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif _is_number(value):
        yield canonical(value)
    elif isinstance(value, str) and value:
        yield value


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {change(name): _map_leaves(part, change) for name, part in value.items()}
    if isinstance(value, list):
        return [_map_leaves(part, change) for part in value]
    return change(value)
