"""Swaps the sensitive values and credentials in a recording for keyed hashes, so that equal ones stay equal."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from callward.checks.canonical import canonical
from callward.checks.schema.normalize import container_in
from callward.engine.hashing import digest
from callward.engine.operations.sensitive import Seal
from callward.outcome.redaction import names_a_credential, swap_credentials

_SHORT = 200


class Mask:
    def __init__(self, key: bytes, secrets: frozenset[str], names: frozenset[str], values: list[Any]) -> None:
        """`names` are hidden wherever they are keys, and `values` wherever they are echoed."""
        self._key, self._secrets, self._names = key, secrets, names
        self._seal = Seal(key, {"": values}, frozenset({""})) if values else None

    def __call__(self, value: Any) -> Any:
        masked = self._masked(value)
        return self._seal.conceal(masked) if self._seal else masked

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self._text(name): self._hashed(part) if _is_secret(name, part, self._names) else self._masked(part)
                for name, part in value.items()
            }
        if isinstance(value, list):
            return [self._masked(part) for part in value]
        if not isinstance(value, str):
            return value
        # Text that holds JSON, as an MCP result does, is masked as that.
        if (inner := container_in(value)) is not None and (masked := self._masked(inner)) != inner:
            return json.dumps(masked, ensure_ascii=False)
        return self._text(value)

    def _hashed(self, value: Any) -> str:
        """As a `Seal` marks an echo of it."""
        number = "number " if type(value) in (int, float) else ""
        return f"[sensitive {number}{digest(self._key, value if isinstance(value, str) else canonical(value), 8)}]"

    def _text(self, text: str) -> str:
        if len(text) <= _SHORT and _is_harmless(text, self._secrets):
            return text
        return swap_credentials(text, self._secrets, self._hashed)


def secrets_in(value: Any, names: frozenset[str]) -> Iterator[Any]:
    """What is under a sensitive name or a credential's, at any depth."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from [part] if _is_secret(name, part, names) else secrets_in(part, names)
    elif isinstance(value, list):
        for part in value:
            yield from secrets_in(part, names)


def _is_secret(name: str, value: Any, names: frozenset[str]) -> bool:
    return value not in (None, "") and (name in names or (not isinstance(value, bool) and names_a_credential(name)))


@lru_cache(maxsize=4096)
def _is_harmless(text: str, secrets: frozenset[str]) -> bool:
    return swap_credentials(text, secrets, lambda _: "") == text
