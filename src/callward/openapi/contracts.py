"""Writes a contract file with one tool for each operation of a document, and says what it had to skip or rename."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from callward.contract.errors import ContractError
from callward.contract.file.document import MAX_BYTES
from callward.contract.file.environment import REFERENCE, fill
from callward.contract.file.limits import MAX_DEPTH, MAX_VALUES
from callward.contract.http_values import read_url
from callward.contract.values import Place
from callward.openapi.document import Json, OpenApiDocument, Operation, Unusable, words
from callward.openapi.tools import ToolMaker
from callward.openapi.yaml_text import Alias, comment, entry
from callward.outcome.providers import LONGEST_NAME

_ADVICE = """\
#
# GET is taken for a read and all else for a write. Check each `effect`, delete the tools that your agent does not need,
# and add what the others do need:
#
#   approval: true      a person decides each call; or a condition, such as args.amount > 100
#   key: [order_id]     once only for each value of these arguments
#
# `callward lint` lists what each write still lacks."""
_WINDOW = (
    "# idempotency_window: 86400  # Confirm how long the API keeps a key. Once this is set, a lost write is resent."
)
_ACCEPTED = {
    "done": "accepted: done  # 202 is its only success. If the work can still fail, use a `status` check instead.",
    "unconfirmed": "# accepted: done  # It may answer 202. Set this if that is success, or else add a `status` check.",
}
_REPEATABLE = "  # idempotent, if you know that doing it twice is the same as once"
_TOO_LARGE = "The contract file would pass its limit of {}. Choose the operations that you need with --only."


class Imported(NamedTuple):
    text: str
    tools: int
    summary: list[str]
    """The variables to set, and what was skipped or changed. The file's own head says the same."""


def import_document(path: Path, base_url: str | None = None, only: Sequence[str] = ()) -> Imported:
    """`only` holds globs of tool names. Raises ContractError unless the file that it gives will load."""
    base_url = None if base_url is None else _checked_base(base_url)
    document = OpenApiDocument(path)
    skipped: list[str] = []
    changed: list[str] = []
    maker, size = ToolMaker(document, base_url, changed), _Size()
    tools: dict[str, Json] = {}
    for name, operation, notes in _named(list(document.operations(skipped))):
        if only and not any(fnmatchcase(one, glob) for one in (name, _stated_name(operation)) for glob in only):
            continue
        try:
            tool = maker.make(name, operation, notes)
            size.add(tool)
        except Unusable as error:
            skipped.append(f"{name} ({operation.method} {operation.path}): {error}")
            continue
        if size.values > MAX_VALUES:
            raise document.error(_TOO_LARGE.format(f"{MAX_VALUES:,} values"))
        tools[name] = tool
        changed += (f"{name}: {note}" for note in notes)
    if not tools:
        lacking = "No operation's name matches --only." if only else "The document has no operations."
        raise document.error("\n  ".join(["No operation could become a tool.", *skipped[:20]]) if skipped else lacking)

    written = "\n".join(_tool_lines(tools))
    used = {found[1] for found in REFERENCE.finditer(written)}
    variables = [f"{name}: {hint}" for name, hint in sorted(maker.security.hints.items()) if name in used]
    summary = [
        line
        for heading, items in (("Set these variables:", variables), ("Skipped:", skipped), ("Changed:", changed))
        if items
        for line in (heading, *(f"  {item}" for item in dict.fromkeys(items)))
    ]
    host = (base_url or "").split("//")[-1].partition("/")[0]
    head = [
        comment(f"Contracts for {document.title}, made from its OpenAPI document."),
        _ADVICE,
        *map(comment, ["", *summary] if summary else []),
        # The name scopes the journal, and a sandbox must not share its operations with the real service.
        *entry("name", "-".join(re.findall(r"\w+", f"{document.title} {host}".lower())) or "api", ""),
    ]
    text = "\n".join([*head, written, ""])
    if len(text.encode()) > MAX_BYTES:
        raise document.error(_TOO_LARGE.format(f"{MAX_BYTES >> 20} MiB"))
    return Imported(text, len(tools), summary)


def _checked_base(url: str) -> str:
    if re.search(r"[?#{}]|//[^/]*@", REFERENCE.sub(lambda found: "" if found[1] else "{", url)):
        raise ContractError(
            "--url takes a base URL with no credentials, query or braces, such as https://a.example/v1."
        )
    if not url.startswith("${"):
        read_url(fill(url, lambda name: "1"), Place(None, ("--url",)))
    return url.strip().rstrip("/")


def _stated_name(operation: Operation) -> str:
    return words(operation.keys.get("operationId")) if isinstance(operation.keys, dict) else ""


def _named(operations: list[Operation]) -> Iterator[tuple[str, Operation, list[str]]]:
    """A name that needs no change is never given to another operation."""
    reserved = set(map(_stated_name, operations))
    taken: set[str] = set()
    numbers: dict[str, int] = {}
    for operation in operations:
        stated, notes = _stated_name(operation), []
        whole = re.sub(r"[^A-Za-z0-9_-]", "_", stated) or "_".join(
            [operation.method.lower(), *re.findall(r"[A-Za-z0-9]+", operation.path)]
        )
        name = stem = whole[:LONGEST_NAME]
        while name in taken or (name != stated and name in reserved):
            numbers[stem] = numbers.get(stem, 1) + 1
            name = stem[: LONGEST_NAME - len(suffix := f"_{numbers[stem]}")] + suffix
        taken.add(name)
        if not stated:
            notes.append("It has no operationId, so it is named for its method and path.")
        elif name != stated:
            why = (
                "another operation has that name"
                if name != stem
                else f"a name is up to {LONGEST_NAME} letters, digits, _ and -"
            )
            notes.append(f"It is renamed from {stated}, since {why}.")
        yield name, operation, notes


def _tool_lines(tools: dict[str, Json]) -> Iterator[str]:
    """What tools share is written once, under an anchor."""
    sign_ins: dict[str, Alias] = {}
    shared: Json = {"x-auth": {}, "x-schemas": {}}
    for tool in tools.values():
        if auth := tool["http"].get("auth"):
            tool["http"]["auth"] = alias = sign_ins.setdefault(repr(auth), Alias(f"auth-{len(sign_ins) + 1}"))
            shared["x-auth"][alias] = auth
        if definitions := tool["input_schema"].get("$defs"):
            shared["x-schemas"] |= definitions
            tool["input_schema"]["$defs"] = {name: Alias(f"schema-{name}") for name in definitions}
    for section, prefix in (("x-auth", ""), ("x-schemas", "schema-")):
        yield from ["", f"{section}:"] if shared[section] else []
        for name, value in sorted(shared[section].items()):
            yield from entry(str(name), value, "  ", anchor=prefix + name)
    yield "\ntools:"
    for name, tool in tools.items():
        yield next(entry(name, {}, "  ")).removesuffix(" {}")
        yield f"    effect: {tool['effect']}{_REPEATABLE if tool['http']['method'] in ('PUT', 'DELETE') else ''}"
        if "operation_header" in tool["http"]:
            yield f"    {_WINDOW}"
        if "accepted" in tool:
            yield f"    {_ACCEPTED[tool['accepted']]}"
        for key, value in tool.items():
            yield from entry(key, value, "    ") if value and key not in ("effect", "accepted") else ()
        yield ""


class _Size:
    """Counts values as the loader does, with each shared schema counted wherever it is used."""

    def __init__(self) -> None:
        self.values = 0
        self._known: dict[int, tuple[int, Any]] = {}

    def add(self, tool: Json) -> None:
        for definition in tool["input_schema"].get("$defs", {}).values():
            if id(definition) not in self._known:
                self._known[id(definition)] = self._count(definition, 5), definition
        self.values += self._count(tool, 2)

    def _count(self, value: Any, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise Unusable(f"Its schema is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(value, str):
            return 1 + len(value) // 64
        if not isinstance(value, dict | list):
            return 1
        if id(value) in self._known:
            return self._known[id(value)][0]
        return 2 + sum(self._count(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
