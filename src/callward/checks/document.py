"""A compiled schema, and its parts as a graph. Every verdict is the validator's; nothing is ever fetched."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import unquote, urldefrag, urljoin

import jsonschema_rs

from callward.checks.dialect import escape, ref_hides_siblings, standard_form, subschemas
from callward.contract.errors import ContractError

Test: TypeAlias = Callable[[Any], bool]

_BASE = "https://schema.invalid/root"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_UNUSABLE = (ValueError, TypeError, RecursionError, jsonschema_rs.ReferencingError)
_LINEAR = jsonschema_rs.RegexOptions()
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=1_000_000)


class Document:
    def __init__(self, schema: object, *, title: str, assert_formats: bool) -> None:
        self._options: dict[str, Any] = {"offline": True, "validate_formats": assert_formats}
        self._parts: dict[str, Part] = {}
        try:
            self.schema = standard_form(schema)
            self.validator = self._compile_root()
        except _UNUSABLE as error:
            raise ContractError(f"The {title} cannot be used: {_fault(error)}") from None
        self.ref_hides_siblings = ref_hides_siblings(self.schema)
        self.root = self.part("", self.schema)

    def _compile_root(self) -> jsonschema_rs.Validator:
        try:
            self._options["pattern_options"] = _LINEAR
            return jsonschema_rs.validator_for(self.schema, base_uri=_BASE, **self._options)
        except jsonschema_rs.ValidationError:
            # Only the other engine has lookaround and backreferences.
            self._options["pattern_options"] = _BACKTRACKING
            return jsonschema_rs.validator_for(self.schema, base_uri=_BASE, **self._options)

    def part(self, pointer: str, schema: Any) -> "Part":
        return self._parts.get(pointer) or self._parts.setdefault(pointer, Part(self, pointer, schema))

    def test_at(self, pointer: str) -> Test:
        if not pointer:
            return self.validator.is_valid
        try:
            return jsonschema_rs.validator_at(_BASE, pointer, registry=self._registry, **self._options).is_valid
        except _UNUSABLE:
            return _always  # The whole compiled, so this draft does not read the part.

    def test_of(self, keywords: dict[str, Any]) -> Test:
        """A test of keywords that hold no subschema."""
        try:
            return jsonschema_rs.validator_for(
                {"$schema": self.schema["$schema"], **keywords}, **self._options
            ).is_valid
        except _UNUSABLE:
            return _always

    def resolve(self, reference: str, pointer: str) -> "Part | None":
        """The part that a reference at `pointer` names; None for a meta-schema."""
        bases, places = self._index
        address, fragment = urldefrag(_join(bases.get(pointer, _BASE), reference))
        if fragment and not fragment.startswith("/"):
            address, fragment = f"{address}#{fragment}", ""
        if address not in places:
            return None
        target, found = self.schema, places[address] + unquote(fragment)
        try:
            for segment in found.split("/")[1:]:
                key: Any = int(segment) if isinstance(target, list) else segment.replace("~1", "/").replace("~0", "~")
                target = target[key]
        except (LookupError, TypeError, ValueError):
            return None
        return self.part(found, target)

    @cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry([(_BASE, self.schema)], retriever=_refuse_to_fetch)

    @cached_property
    def _index(self) -> tuple[dict[str, str], dict[str, str]]:
        """Each part's base address, and the pointer of each address and anchor."""
        bases: dict[str, str] = {}
        places = {_BASE: ""}
        for pointer, schema in subschemas(self.schema):
            parent = pointer
            while parent and parent not in bases:
                parent = parent.rpartition("/")[0]
            base = bases.get(parent, _BASE)
            anchors = [schema.get("$anchor"), schema.get("$dynamicAnchor")]
            if isinstance(own := schema.get("$id"), str) and not (self.ref_hides_siblings and "$ref" in schema):
                base, anchor = urldefrag(_join(base, own))
                anchors.append(anchor)
                places.setdefault(base, pointer)
            places.update({f"{base}#{anchor}": pointer for anchor in anchors if anchor})
            bases[pointer] = base
        return bases, places


class Part:
    """One subschema. What it needs is compiled when first asked for."""

    def __init__(self, document: Document, pointer: str, schema: Any) -> None:
        self.document = document
        self.pointer = pointer
        self.is_false = schema is False
        self.keywords: dict[str, Any] = schema if isinstance(schema, dict) else {}
        if document.ref_hides_siblings and "$ref" in self.keywords:
            self.keywords = {"$ref": schema["$ref"]}

    @cached_property
    def accepts(self) -> Test:
        if not self.keywords:
            return _never if self.is_false else _always
        return self.document.test_at(self.pointer)

    def one(self, keyword: str) -> "Part | None":
        schema = self.keywords.get(keyword)
        return self.document.part(f"{self.pointer}/{keyword}", schema) if isinstance(schema, (dict, bool)) else None

    def listed(self, keyword: str) -> "list[Part]":
        schemas = self.keywords.get(keyword)
        members = enumerate(schemas) if isinstance(schemas, list) else ()
        return [self.document.part(f"{self.pointer}/{keyword}/{index}", schema) for index, schema in members]

    def named(self, keyword: str) -> "dict[str, Part]":
        schemas = self.keywords.get(keyword)
        members = schemas.items() if isinstance(schemas, dict) else ()
        return {name: self.document.part(f"{self.pointer}/{keyword}/{escape(name)}", one) for name, one in members}

    @cached_property
    def types(self) -> frozenset[str]:
        said = self.keywords.get("type")
        return frozenset([said] if isinstance(said, str) else _texts(said))

    @cached_property
    def required(self) -> tuple[str, ...]:
        return _texts(self.keywords.get("required"))

    @cached_property
    def options(self) -> list[Any]:
        """The values that `const` or `enum` lists."""
        options = [self.keywords["const"]] if "const" in self.keywords else self.keywords.get("enum")
        return options if isinstance(options, list) else []

    @cached_property
    def properties(self) -> "dict[str, Part]":
        return self.named("properties")

    @cached_property
    def patterns(self) -> "list[tuple[Test, Part]]":
        return [
            (self.document.test_of({"pattern": key}), part) for key, part in self.named("patternProperties").items()
        ]

    @cached_property
    def other_properties(self) -> "Part | None":
        return self.one("additionalProperties")

    @cached_property
    def first_items(self) -> "list[Part]":
        return self.listed("items") or self.listed("prefixItems")

    @cached_property
    def other_items(self) -> "Part | None":
        return self.one("additionalItems" if isinstance(self.keywords.get("items"), list) else "items")

    def for_key(self, key: str) -> "list[Part]":
        found = [self.properties[key]] if key in self.properties else []
        if self.patterns:
            found += [part for matches, part in self.patterns if matches(key)]
        return found or ([self.other_properties] if self.other_properties else [])

    def for_index(self, index: int) -> "Part | None":
        return self.first_items[index] if index < len(self.first_items) else self.other_items

    @cached_property
    def conjuncts(self) -> "list[Part]":
        """The parts that the same value must also pass."""
        references = _texts([self.keywords.get(keyword) for keyword in _REFERENCES])
        targets = (self.document.resolve(reference, self.pointer) for reference in references)
        return [*filter(None, targets), *self.listed("allOf")]

    @cached_property
    def certain(self) -> "list[Part]":
        """This part, and all that a value other than null must pass with it."""
        return reach([self], lambda part: [*part.conjuncts, *part._sole_branches()])

    @cached_property
    def possible(self) -> "list[Part]":
        """This part, and all that may apply to the same value."""
        return reach([self], Part.beside)

    def beside(self) -> "list[Part]":
        found = [*self.conjuncts, *self.listed("anyOf"), *self.listed("oneOf")]
        found += filter(None, map(self.one, ("if", "then", "else")))
        return [*found, *self.named("dependentSchemas").values(), *self.named("dependencies").values()]

    def within(self) -> "list[Part]":
        """The parts for the members of an object or an array."""
        found = [*self.properties.values(), *self.named("patternProperties").values(), *self.first_items]
        return [*found, *filter(None, (self.other_properties, self.other_items))]

    def _sole_branches(self) -> "Iterable[Part]":
        for keyword in ("anyOf", "oneOf"):
            branches = [branch for branch in self.listed(keyword) if branch.types != {"null"}]
            if len(branches) == 1:
                yield branches[0]


def reach(start: Iterable[Part], neighbours: Callable[[Part], Iterable[Part]]) -> list[Part]:
    """Each part once, in the order found; references may form cycles."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for part in found:
        for neighbour in neighbours(part):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def _texts(values: object) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str)) if isinstance(values, list) else ()


def _join(base: str, reference: str) -> str:
    # urljoin drops a base such as `urn:x` when it is given only a fragment.
    return base + reference if reference.startswith("#") else urljoin(base, reference)


def _always(_: object) -> bool:
    return True


def _never(_: object) -> bool:
    return False


def _refuse_to_fetch(uri: str) -> Any:
    raise ValueError("a schema is never fetched")


def _fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply, or contains itself."
    text = str(getattr(error, "message", error)) or "it holds a value that is not JSON"
    if "Retrieval is disabled" in text:
        return "a $ref points outside the schema, and is never fetched. Copy its target under $defs."
    place = "/".join(map(str, getattr(error, "instance_path", ())))
    return f"{text[:300]} (at /{place[:200]})." if place else f"{text[:300]}."
