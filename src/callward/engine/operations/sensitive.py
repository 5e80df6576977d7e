"""Keeps sensitive arguments out of the journal, also where a reply echoes them, in any common spelling."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from callward.checks.canonical import canonical
from callward.engine.hashing import digest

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


class Seal:
    """Swaps one call's sensitive values for keyed hashes. An identical call can swap them back."""

    def __init__(self, secret: bytes, args: dict[str, Any], names: frozenset[str]) -> None:
        self._secret, self._args, self._names = secret, args, names
        self._texts = sensitive_texts(args, names)
        self._known = set(self._texts)
        self._spellings: dict[str, tuple[list[str], str]] = {}

    def arguments(self) -> dict[str, Any]:
        return {
            name: self._mark(canonical(value)) if name in self._names else self.conceal(value)
            for name, value in self._args.items()
        }

    def conceal(self, value: Any) -> Any:
        return _map_leaves(value, self._conceal)

    def reveal(self, value: Any) -> Any:
        texts = {digest(self._secret, text, 8): text for text in self._texts}

        def original(mark: re.Match[str]) -> str:
            if mark[2] not in texts:
                texts.update(
                    (digest(self._secret, one, 8), one) for text in self._texts for one in self._spelt(text)[0]
                )
            return texts.setdefault(mark[2], mark[0])

        def reveal(leaf: Any) -> Any:
            if not isinstance(leaf, str):
                return leaf
            if (mark := _MARK.fullmatch(leaf)) and mark[1] and mark[2] in texts:
                return json.loads(texts[mark[2]])
            return _MARK.sub(original, leaf)

        return _map_leaves(value, reveal)

    def _conceal(self, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            is_secret = _is_number(leaf) and canonical(leaf) in self._known
            return self._mark(canonical(leaf), "number ") if is_secret else leaf
        if leaf in self._known:
            return self._mark(leaf)
        # No spelling is under a quarter of its value's length, so a large value costs nothing in a small reply.
        suspects = [text for text in self._texts if _SHORTEST_ECHO <= len(text) <= 4 * len(leaf)]
        pieces = [leaf]  # the text's own parts, with a mark between each two
        for text in suspects:
            pieces = self._split(pieces, text)
        left = sum(map(len, pieces[::2]))
        suspects = [text for text in suspects if len(text) <= 4 * left]
        for spelling in (one for text in suspects for one in self._spelt(text)[0]):
            pieces = self._split(pieces, spelling)
        rest = _skeleton(" ".join(pieces[::2])) if suspects else ""
        if any(len(skeleton := self._spelt(text)[1]) >= _SHORTEST_SKELETON and skeleton in rest for text in suspects):
            return "[sensitive]"  # Its place cannot be told, so the whole text goes.
        return "".join(pieces)

    def _split(self, pieces: list[str], echo: str) -> list[str]:
        if not any(echo in piece for piece in pieces[::2]):
            return pieces
        split, mark = [], self._mark(echo)
        for place, piece in enumerate(pieces):
            first, *others = [piece] if place % 2 else piece.split(echo)
            split += [first, *(one for other in others for one in (mark, other))]
        return split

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
            self._spellings[text] = sorted(others, key=lambda one: (-len(one), one)), _skeleton(text)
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
