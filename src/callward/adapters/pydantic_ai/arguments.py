"""Finds the arguments that will run. Other capabilities may change the model's, before validation or after it."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python


class Validated:
    """One call's arguments on their way through the agent's validation."""

    def __init__(self, asked: dict[str, Any]) -> None:
        self._asked = self._given = asked
        self._valid: dict[str, Any] | None = None

    def begin(self, given: str | dict[str, Any]) -> None:
        self._given = json.loads(given or "{}") if isinstance(given, str) else as_json(given)

    def fail(self) -> None:
        """What another capability then puts in the result's place is compared with the model's own values."""
        self._valid = self._given

    def end(self, valid: dict[str, Any]) -> None:
        if self._valid is None:
            self._valid = as_json(valid)

    def changed(self, to_run: dict[str, Any], shown: Collection[str]) -> dict[str, Any] | None:
        """What will run, as JSON data, unless it is what the model asked for. Hidden parameters are left out."""
        before, after, args = self._valid or {}, as_json(to_run), dict(self._given)
        names_agree = args.keys() <= before.keys()
        if len(before) == 1 and before.keys() == after.keys() and not before.keys() & {*args, *shown}:
            # The fields of a lone model are shown as the tool's own parameters.
            (old,), (new,) = before.values(), after.values()
            if isinstance(old, dict) and isinstance(new, dict):
                before, after, names_agree = old, new, args.keys() <= old.keys()
        for name in before.keys() - after.keys():
            args.pop(name, None)
        edits = {name: value for name, value in after.items() if name not in before or before[name] != value}
        args = {name: value for name, value in args.items() if name in shown or name in self._asked}
        # Where names are aliases, an edit cannot be told from a hidden parameter. The schema then refuses it.
        args |= {name: value for name, value in edits.items() if name in shown or name in args or not names_agree}
        return None if args == self._asked else args


def as_json(args: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in args.items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    if isinstance(value, Iterator):  # reading it would use it up
        return object.__repr__(value)
    try:
        return to_jsonable_python(value, by_alias=True, fallback=object.__repr__)
    except ValueError:
        return repr(value)
