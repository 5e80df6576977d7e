"""Splits a file into its rows, which are its lines or the items of one JSON array, and holds one at a time."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from callward.checks.parse import MAX_BYTES

LONGEST_ROW = 4 * MAX_BYTES

# Numbers stay text, so that one too long for Python is still stepped over.
step_over = json.JSONDecoder(parse_int=str).raw_decode

_CHUNK = 65_536
_ARRAY = re.compile(r"\s*\[\s*(?=[{\]]|\Z)")
_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*([,\]])")


class UnusableCalls(Exception):
    """The file as a whole cannot be read as calls."""


def split(file: io.BufferedReader) -> tuple[str, Iterator[tuple[int, str]]]:
    """What the rows' numbers count, and the numbered rows."""
    with _reading():
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="surrogateescape")
        number, first = 1, text.readline(_CHUNK)
        while first.isspace() and first.endswith("\n"):
            number, first = number + 1, text.readline(_CHUNK)
        if array := _ARRAY.match(first):
            return "item", _items(text, first[array.end() :])
        if first.strip() == "{":
            raise UnusableCalls("This is one JSON object over many lines. Give one call on each line, or an array.")
        if not first.endswith("\n"):
            first += text.readline(max(LONGEST_ROW - len(first), 0))
    return "line", _lines(text, number, first)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UnusableCalls("This is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise UnusableCalls(f"The file cannot be read: {error.strerror}.") from None


def _lines(text: io.TextIOWrapper, start: int, first: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank. One that is past the limit is cut there, and the rest is skipped."""
    read = partial(text.readline, LONGEST_ROW)
    with _reading():
        for number, line in enumerate(chain([first] if first else [], iter(read, "")), start):
            rest = line
            while len(rest) == LONGEST_ROW and not rest.endswith("\n"):
                rest = read()
            if not (rest is line and line.isspace()):
                yield number, line


def _items(text: io.TextIOWrapper, held: str) -> Iterator[tuple[int, str]]:
    """After a fault there is no telling where the next item begins, so it ends the reading."""
    number, at = 1, 0
    with _reading():
        while True:
            at = _SPACE.match(held, at).end()  # type: ignore[union-attr]
            if held.startswith("]", at):
                at += 1
                break
            try:
                end = step_over(held, at)[1]
                after, fault = _AFTER_ITEM.match(held, end), "a comma or the closing bracket must follow it"
            except json.JSONDecodeError as error:
                after, fault = None, error.msg.removesuffix(" at")
            except RecursionError:
                raise UnusableCalls(f"Item {number} of the array is nested too deeply to be read.") from None
            if after:
                yield number, held[at:end]
                number, at = number + 1, after.end() if after[1] == "," else after.start(1)
            elif len(held) - at < LONGEST_ROW and (more := text.read(max(len(held) - at, _CHUNK))):
                held, at = held[at:] + more, 0
            else:
                limit = f"is longer than {LONGEST_ROW:,} characters, or " if len(held) - at >= LONGEST_ROW else ""
                raise UnusableCalls(f"Item {number} of the array {limit}is not valid JSON: {fault}.")
        if any(rest.strip() for rest in chain([held[at:]], iter(partial(text.read, _CHUNK), ""))):
            raise UnusableCalls("There is more text after the array. Give one array, or one call on each line.")
