"""Builds JSON data from YAML 1.2, with merge keys, and notes the line of every entry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from callward.contract.file.limits import MAX_DEPTH, MAX_VALUES, TOO_DEEP, BadDocument

_CORE = "tag:yaml.org,2002:"
_WORDS = {
    **dict.fromkeys(("null", "Null", "NULL", "~")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
_SLOW_FROM = 16_384  # characters, for which the pure parser takes a tenth of a second
_QUOTE_IT = "Put text in quotes if it starts with a mark such as ! * & { [ \" or holds ': ' or ' #'."


class YamlReader:
    """Works from the parser's events, so that limits hold before anything large is built."""

    def __init__(self, text: str, *, blank_is_null: bool = False) -> None:
        self._blank_is_null = blank_is_null
        self.lines: dict[int, dict[Any, int]] = {}
        """For the `id` of each list and mapping, the line of each entry."""
        self._containers: list[Any] = []  # Keeps those ids from being used again.
        if len(text) >= _SLOW_FROM:
            # libyaml is ten times faster. It rejects some of YAML 1.2, and words its errors less well.
            with suppress(YAMLError, AssertionError, OverflowError, ValueError):
                self.data = self._document(YAML(typ="safe").parse(text))
                return
        try:
            self.data = self._document(YAML(typ="safe", pure=True).parse(text))
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            opened = error.context_mark and error.context_mark.line != mark.line
            context = f" ({error.context} from line {error.context_mark.line + 1})" if opened else ""
            advice = (
                "Indent with spaces, not tabs." if "'\\t'" in error.problem else f"Check the indentation. {_QUOTE_IT}"
            )
            raise BadDocument(f"This is not valid YAML: {error.problem}{context}. {advice}", mark.line + 1) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise BadDocument(f"Remove the control character U+{error.character:04X}.", line) from None
        except (AssertionError, OverflowError, ValueError):  # How ruamel meets a bad %YAML version or \U escape.
            raise BadDocument("This is not valid YAML 1.2: a directive, escape or number is out of range.") from None

    def _document(self, parsed: Iterator[Any]) -> Any:
        self._events = parsed
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        found: list[Any] = []
        for event in self._events:
            if isinstance(event, events.NodeEvent) and not _is_empty(event):
                if found:
                    raise _bad("A second YAML document starts here. Keep everything in one.", event)
                found.append(self._node(event, 0))
        return found[0] if found else None

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise _bad(TOO_DEEP, event)
        if event.tag not in (None, _CORE + "str", _CORE + "map", _CORE + "seq"):
            raise _bad(
                "A leading ! starts a YAML tag, and tags are not supported. Put the whole text in quotes.", event
            )
        before = self._values
        self._values += 1
        self._anchors.pop(event.anchor, None)
        if isinstance(event, events.ScalarEvent):
            self._values += len(event.value) // 64
            value = None if self._blank_is_null and _is_empty(event) else _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._sequence(depth + 1)
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _bad(f"No anchor &{event.anchor} ends above this line. Move it up. {_QUOTE_IT}", event)
        value, size = self._anchors[event.anchor]
        self._values += size
        if self._values > MAX_VALUES:
            raise _bad(f"With its aliases written out, the file passes the limit of {MAX_VALUES:,} values.", event)
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self._note(items)
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            lines[len(items)] = event.start_mark.line + 1
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        lines = self._note(entries)
        written: dict[str, int] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise _bad(f"A key must be text. {_QUOTE_IT}", event)
            key = _text(event)
            if key in written:
                raise _bad(f"The key {key!r} is given twice, first on line {written[key]}. Keep one.", event)
            written[key] = event.start_mark.line + 1
            value_event = next(self._events)
            # A slip of indentation must not switch a check off.
            if _is_empty(value_event) and not self._blank_is_null:
                raise _bad(f"The key {key!r} has no value. Give one, or write null. {_QUOTE_IT}", event)
            value = self._node(value_event, depth)
            if key != "<<" or event.style:
                entries[key], lines[key] = value, written[key]
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise _bad("Only mappings can be merged, as in <<: *name.", event)
                for name in merged:
                    if name not in entries:
                        entries[name], lines[name] = merged[name], self.lines[id(merged)][name]
        return entries

    def _note(self, container: object) -> dict[Any, int]:
        self._containers.append(container)
        return self.lines.setdefault(id(container), {})


def _bad(advice: str, event: Any) -> BadDocument:
    return BadDocument(advice, event.start_mark.line + 1)


def _is_empty(event: Any) -> bool:
    return isinstance(event, events.ScalarEvent) and not event.value and not event.style and event.tag is None


def _text(event: Any) -> str:
    if event.style != '"':
        return str(event.value)
    try:  # JSON writes one character as two \u escapes, which the parser leaves apart.
        return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
    except UnicodeError:
        raise _bad("A \\u escape here is half of a pair. Write the character itself.", event) from None


def _scalar(event: Any) -> Any:
    """By the core schema of YAML 1.2, in which dates, `no` and `1_000` are text."""
    text = _text(event)
    if event.style or event.tag:
        return text
    if number := _NUMBER.fullmatch(text):
        return float(text) if number["float"] else int(text, 10 if number["decimal"] else 0)
    return _WORDS.get(text, text)
