"""Keeps sensitive arguments out of the journal, also where a reply echoes them."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from callward.checks.canonical import canonical
from callward.engine.claim.identity import digest

# A shorter value turns up inside other text by chance, so it is hidden only where it stands alone.
_SHORTEST_ECHO = 3
_MARK = re.compile(r"\[sensitive (number )?([0-9a-f]{16})\]")


def sensitive_texts(args: dict[str, Any], names: frozenset[str]) -> list[str]:
    """Every text and number inside the named arguments, longest first."""
    texts = {text for name in names if name in args for text in _texts(args[name])}
    return sorted(texts, key=lambda text: (-len(text), text))


class Seal:
    """Swaps one call's sensitive values for keyed hashes. An identical call can swap them back."""

    def __init__(self, secret: bytes, args: dict[str, Any], names: frozenset[str]) -> None:
        self._secret, self._args, self._names = secret, args, names
        self._hashes = {text: digest(secret, text, 8) for text in sensitive_texts(args, names)}
        self._echo = re.compile("|".join(_echo_pattern(text) for text in self._hashes) or "(?!)")

    def arguments(self) -> dict[str, Any]:
        return {
            name: f"[sensitive {digest(self._secret, canonical(value), 8)}]"
            if name in self._names
            else self.conceal(value)
            for name, value in self._args.items()
        }

    def conceal(self, value: Any) -> Any:
        def conceal(leaf: Any) -> Any:
            if isinstance(leaf, str):
                return self._echo.sub(lambda echo: f"[sensitive {self._hashes[echo[0]]}]", leaf)
            hashed = self._hashes.get(canonical(leaf)) if _is_number(leaf) else None
            return f"[sensitive number {hashed}]" if hashed else leaf

        return _map_leaves(value, conceal)

    def reveal(self, value: Any) -> Any:
        texts = {hashed: text for text, hashed in self._hashes.items()}

        def reveal(leaf: Any) -> Any:
            if not isinstance(leaf, str):
                return leaf
            if (mark := _MARK.fullmatch(leaf)) and mark[1] and mark[2] in texts:
                return json.loads(texts[mark[2]])
            return _MARK.sub(lambda mark: texts.get(mark[2], mark[0]), leaf)

        return _map_leaves(value, reveal)


def _echo_pattern(text: str) -> str:
    return re.escape(text) if len(text) >= _SHORTEST_ECHO else rf"\A{re.escape(text)}\Z"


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
