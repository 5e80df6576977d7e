"""One spelling for each JSON value."""

from typing import Any

from jsonschema_rs import canonical as _library

_to_string = _library.json.to_string


def canonical(value: Any) -> str:
    """Compact JSON with sorted keys, in which 3.0 is 3 and integers are exact.

    `value` is parsed arguments or a part of them. Journals store hashes of this text, so it must never change.
    """
    return _to_string(value)
