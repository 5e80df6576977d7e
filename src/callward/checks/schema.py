"""The schema check, of arguments and of replies."""

import json
from typing import Any

from callward.checks.document import Document
from callward.checks.explain import MAX_PROBLEMS, Explainer, unnamed_argument
from callward.checks.normalize import normalize
from callward.checks.paths import Path, field_name
from callward.checks.shape import Shape
from callward.contract.model import Schema
from callward.outcome.terms import Problem

_EXACT_FLOATS = 2.0**53
_OPENERS = ("additionalProperties", "unevaluatedProperties")


class ArgumentSchema:
    """A tool's input schema, with its normalisers and our own two rules: no unnamed argument, no blank identifier."""

    def __init__(self, schema: Schema | None, normalize: frozenset[str] = frozenset()) -> None:
        document = Document(True if schema is None else schema, title="input schema", assert_formats=True)
        self._is_valid = document.validator.is_valid
        self._explainer = Explainer(document)
        self._normalizers = normalize
        self._shape = shape = Shape.of(document.root)
        self._needs_visit = shape.needs_visit

        self.required = frozenset(shape.required)
        self.names: frozenset[str] | None = None
        self._closed_to: frozenset[str] | None = None
        if any("properties" in part.keywords for part in shape.possible):
            self.names = frozenset(name for part in shape.possible for name in (*part.properties, *part.required))
            if not any(part.keywords.get(key, False) is not False for part in shape.possible for key in _OPENERS):
                self._closed_to = self.names

    def check(self, args: dict[str, Any]) -> tuple[dict[str, Any], tuple[Problem, ...], tuple[tuple[str, str], ...]]:
        """The arguments to use (`args`, changed in place), their problems, and each (field, normaliser) applied."""
        changes: tuple[tuple[str, str], ...] = ()
        if self._normalizers and not self._is_valid(args):
            changes = normalize(args, self._shape, self._normalizers)
        own: list[Problem] = []
        if self._needs_visit:
            _visit(args, self._shape, (), own)
        if self._closed_to is not None and not self._closed_to.issuperset(args):
            self._find_unnamed(args, self._closed_to, own)
        if self._is_valid(args):
            return args, tuple(own[:MAX_PROBLEMS]) if own else (), changes
        problems = self._explainer.problems(args)
        if own:
            fields = {problem.field for problem in own}
            problems = [problem for problem in problems if problem.field not in fields] + own
        return args, tuple(problems[:MAX_PROBLEMS]), changes

    def _find_unnamed(self, args: dict[str, Any], names: frozenset[str], found: list[Problem]) -> None:
        for key in args:
            if key in names or any(matches(key) for part in self._shape.possible for matches, _ in part.patterns):
                continue
            found.append(unnamed_argument((key,), args, names, "additionalProperties", "/additionalProperties"))
            if len(found) >= MAX_PROBLEMS:
                return


def _visit(container: Any, shape: Shape, path: Path, found: list[Problem]) -> None:
    """Makes 3.0 an int where the schema says integer, and finds blank identifiers."""
    members: Any
    if type(container) is dict:
        for name in shape.identifiers:
            value = container.get(name)
            if type(value) is str and not value.strip() and len(found) < MAX_PROBLEMS:
                where = next(part.pointer for part in shape.certain if name in part.required)
                found.append(Problem(field_name((*path, name)), "required", schema_path=f"{where}/required"))
        members = shape.visited_properties
        if members is None:
            members = [(key, shape.member(key)) for key in container]
        read = container.get
    else:
        members = ((index, shape.member(index)) for index in range(len(container)))
        read = container.__getitem__
    for key, member in members:
        value = read(key)
        kind = type(value)
        if kind is float:
            if not member.wants_integer or not value.is_integer():
                continue
            if abs(value) < _EXACT_FLOATS:
                container[key] = int(value)
            elif "number" not in member.types and len(found) < MAX_PROBLEMS:
                # Written as a fraction, 9007199254740993.0 has already lost its last digit.
                where = member.possible[0].pointer
                found.append(Problem(field_name((*path, key)), "type", "integer", True, None, f"{where}/type"))
        elif (kind is dict or kind is list) and member.needs_visit:
            _visit(value, member, (*path, key), found)


class ReplySchema:
    """A tool's output schema, as it is written. Formats are not asserted."""

    def __init__(self, schema: Schema) -> None:
        document = Document(schema, title="output schema", assert_formats=False)
        self._is_valid = document.validator.is_valid
        self._explainer = Explainer(document, hide_keys=True)

    def problem(self, value: Any) -> Problem | None:
        try:
            return None if self._is_valid(value) else self._first_problem(value)
        except ValueError:
            pass
        # The validator cannot read half a surrogate pair, which is no reason to doubt a reply.
        try:
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            return None if self._is_valid(value) else self._first_problem(value)
        except (TypeError, ValueError, RecursionError):
            return Problem(None, "not_json")

    def _first_problem(self, value: Any) -> Problem:
        return self._explainer.problems(value, limit=1)[0]._replace(respell=False)
