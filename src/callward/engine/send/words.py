"""
Reads a tool's report for signs of doubt. Words are weak evidence, so only the tool's own statement counts.

Every pattern is matched against folded text, and is compiled on first use.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callward.checks.error_bodies import message_in, status_in
from callward.outcome.terms import Reason

_LONGEST_TEXT = 16_384
_MOST_MENTIONS = 64

_5XX = r"5(?:[02]\d|xx)(?!\w|[.,]\w)"
_STATEMENTS = {
    Reason.TIMEOUT: (
        r"timed out|etimedout|esockettimedout|(?:net::)?err_\w{0,20}timed_out|und_err_\w{1,10}_timeout",
        r"deadline[ _]?(?:was |has )?(?:exceeded|elapsed|expired)|zaman aşim\w{0,4}",
        r"time-?out(?: of)?(?: \(?[\d.]{1,12} ?[a-z]{0,12}\)?)?(?: was| has| has been)? "
        r"(?:exceeded(?! the)|expired|elapsed|reached|occurred|error|after|while|during|when"
        r"|(?!setting|string)[a-z]{3,12}ing)",
        # A setting has the same name: "read timeout must be positive".
        r"(?:request|response|read|write|gateway|socket|i/o|connection|network|upstream|operation|server|api|service"
        r"|database|(?:due to|because of|hit|got)(?: a)?)[ _]time-?out"
        r"(?= ?(?:$|[.,;:(')\]]|after|from|on|for url|contacting))",
        r"(?:^|(?<=: )|(?<=; )|(?<=by ))(?:\w{1,30}\.){0,4}[a-z]{0,20}timeout(?:error|exception|expired)?"
        r"(?=\.?$|[;(]|:(?! (?:input|field|value|must|should|expected|invalid|required|failed to run)))",
        r"(?<=failed \()time-?out(?=\))",
        r"(?:did not|didn't|failed to) (?:respond|answer|reply) (?:in time|within)|no response (?:received|within)",
    ),
    Reason.CONNECTION: (
        r"connection[ _]?(?:to (?:\S{1,80} ){1,3}?)?(?:was |has been |is )?(?:forcibly |unexpectedly )?"
        r"(?:reset|lost|closed|aborted|dropped|terminat(?:ed|ion)|broken|interrupted)(?:error)?",
        r"(?:lost|closed|dropped) (?:the )?connection",
        r"(?:server|client|remote|peer|socket|stream) ?disconnected\w{0,5}",
        r"broken ?pipe(?:error)?|socket (?:hang ?up|closed)|hung up unexpectedly|other side closed|has gone away",
        r"econn(?:reset|aborted)|epipe|(?:net::)?err_(?:connection_(?:reset|closed|aborted)|empty_response)",
        r"unexpected eof(?! while (?:pars|look|scan))|(?<=\": )eof$|eof detected|premature close|incomplete ?read",
        r"empty reply from server|response ended prematurely|stream error|(?<=^typeerror: )terminated$",
        r"(?:httpx2?|httpcore2?)\.(?:read|write|remoteprotocol)error",
        r"bağlanti(?:si)? (?:koptu|kesildi)",
    ),
    Reason.UNAVAILABLE: (
        rf"(?:http(?:/[\d.]{{1,3}})?(?: ?error| status)?|status(?:[ _]?code)?(?: of)?)\W{{1,3}}{_5XX}(?! is )",
        # A bare 500 may be an amount: "returned 500 rows".
        rf"(?:error|code|returned|answered|responded|with(?: a)?|response|got|failed|hata(?:si)?|://\S{{1,200}})"
        rf"\W{{1,3}}{_5XX}(?=$| ?[^\w ]|  | (?:from|for|on|while|when|after|response|status)\b)",
        rf"5xx|{_5XX}\W{{1,3}}(?:server )?error|^{_5XX}(?=$|:| -)",
        r"internal[ _]?server[ _]?error|bad[ _]?gateway|service[ _]?(?:temporarily )?unavailable",
        r"mcp error -32603|code = unavailable|statuscode\.unavailable|(?<=occurred \()internal(?:error|failure)",
    ),
    # The tool may itself stand behind a guard, and pass on its verdict.
    Reason.TOOL_ERROR: (r"may or may not have|and the rest may not have|işlem doğrulanamadi|bir kismi gerçekleşti",),
}
# These are also said of a connection that was never made.
_VAGUE_BREAK = r"connection ?(?:error|failed|failure)|network ?error|fetch failed|failed to fetch$|bağlanti hatasi"
_NEVER_CONNECTED = (
    r"refused|enotfound|eai_again|name or service not known|name resolution|getaddrinfo|could not resolve host"
    r"|no such host|failed to establish|bağlanti reddedildi"
)

# What a server or a client puts before the error of a tool.
_WRAPPER = (
    r"(?:error (?:executing|calling) tool \S{1,200}?(?::|$)|an error occurred invoking \S{1,200}?[.:]?(?=\s|$)"
    r"|failed to (?:execute|call) tool \S{1,200}?(?::|$)"
    r"|tool execution (?:failed|error)[.:]?|mcp error -3200[2-9]:|#{1,3} (?:error|result)$|error(?::|$))\s*"
)
_NO_CAUSE = (
    r"(?:(?:an? )?(?:unknown|unexpected|internal) (?:tool )?error(?: (?:has )?occurred)?|an error (?:has )?occurred"
    r"|something went wrong|unhandled errors in a taskgroup \(.{1,30}\)|error reading resource \S+"
    r"|the mcp tool reported an error with empty content|tool \S+ returned an error|none|undefined)?\.?"
)
# The SDKs check a tool's result after it has run, and report a misfit as they report a rejection.
_RAN_FIRST = (
    r"output validation error|invalid tools/call result|invalid structured content|validating tool output"
    r"|has an output ?schema but|validation errors? for \w+output\b"
    r"|^error executing tool \S+ \d+ validation errors? for (?!\w+arguments\b)"
)

# A report with one of these is what a program printed, from its first line on.
_PROGRAM_RAN = (
    r"exit(?:ed)?(?: with)?[ _]?(?:code|status)\W{0,3}\d|return ?code\W{0,3}\d|command failed(?::| with)|non-zero exit"
    r"|^={3,} .{1,80} ={3,}$|^(?:failed|error) \S{1,200}(?:::|\.py\b)|^(?:--- )?fail:? |^npm err|^tests?: {1,8}\d"
    r"|^\d{1,6} (?:failed|passed)|^error\[e\d"
    r"|^\S{1,200}(?::\d{1,6}:\d{1,6}|\(\d{1,6},\d{1,6}\)):? (?:- )?(?:error|warning)"
)
_PROGRAM_STOPPED = r"\W{0,3}(?:error: )?(?:the )?(?:command|process|execution|script)\b.{0,200}?timed out"
# What follows one of these was captured or copied.
_CAPTURE_BEGINS = (
    r"\b(?:std(?:out|err)|output|logs?|diff|(?:closest|best) match)\"?:|<std(?:out|err)>|^\W{0,4}std(?:out|err)\W{0,4}$"
    r"|^#{2,3} |did you mean|^@@ |failing row contains"
)
_QUOTED_LINE = (
    r"\s{0,80}(?:(?<=\s)at |file \"|[>+|] |-\S|e {3}|\d{1,6} {0,4}[|→\t]|line \d{1,6}:"
    r"|\S{1,200}\.\w{1,4}:\d{1,6}:|assert)"
)
_NOT_A_STATEMENT = (
    r"(?<!\S)(?:#|//) .*",  # a comment in quoted code
    r"(?<!\w)(['\"`])[^\s'\"`]{1,200}\1(?!: eof|: 5\d\d)",  # a quoted name
    r"(?<=\w)(?<!error)(?<!exception)(?<!timeout)\((['\"]).{1,200}?\1\)",  # a text in quoted code
    r"(?:no such|unknown|unrecogni[sz]ed|unexpected|invalid|missing|duplicate|ambiguous) (?!err|exc)[\w ]{1,30}: \w+$",
    r"(?:not found|not exist|already exists|constraint failed|named|directory): \S+$",
    r"(?<!\S)\S{1,200} (?:was |is )?(?:not found|not defined|does not exist|already exists)",
    # The database undoes a statement that it cancels.
    r"^.*(?:cancell?ing statement|lock (?:wait|request) time|statement timeout|waiting for (?:a )?lock).*",
)
# What follows one of these is what the tool was asked to look for.
_SOUGHT = r"(?:not|n't|unable to|failed to) (?:find|locate|match)|not found|no (?:exact )?match|did not appear"
_FILLER = r"\b(?:the|an?|error|request|operation|upstream|read|connection|server|by|peer|http|5\d\d)\b|\W"
# Playwright logs each step. Until it performs the action, it has only been looking at the page.
_WAITED_TO_ACT = r"call log:\s+(?:- )?waiting for "
_ACTED = r"(?m)^[ \t]{0,16}(?:- )?(?:performing \w+ action|\w+ action done|navigat|waiting for (?:scheduled )?navigat)"


def fold(text: str) -> str:
    """Ignores case, for the Turkish dotted and dotless i too."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


def hides_its_cause(text: str) -> bool:
    """Whether the report says only that something went wrong, as a server does of a crash."""
    return len(text) < 1000 and re.fullmatch(_NO_CAUSE, _unwrapped(fold(text))) is not None


def tells_of_bad_output(text: str) -> bool:
    # Only the start: a test log further down may quote anything.
    return re.search(_RAN_FIRST, fold(text[:300])) is not None


def stated_break(text: str, args: Any) -> Reason | None:
    """The timeout, lost connection or server error that the tool itself says it met."""
    text = _without_json(text, args)
    if len(text) > 2 * _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}\n{text[-_LONGEST_TEXT:]}"
    text = _unwrapped(fold(re.sub(r"\x1b\[[0-9;]{0,20}m|\r", "", text)))
    if re.search(_WAITED_TO_ACT, text) and not re.search(_ACTED, text):
        return None
    lines = list(_own_lines(text))
    statements = {reason: "|".join(patterns) for reason, patterns in _STATEMENTS.items()}
    if not re.search(_NEVER_CONNECTED, text):
        statements[Reason.CONNECTION] += f"|{_VAGUE_BREAK}"
    mentions = [
        (reason, mention)
        for reason, statement in statements.items()
        for line in lines
        # Not as a part of a name or a path, such as `timeout.ts`.
        for mention in re.finditer(rf"(?:(?<![\w/\\-])(?<!\w\.)|(?=://))(?:{statement})(?![\w/\\=-]|\.\w)", line)
    ]
    if not mentions:
        return None
    given = fold("\n".join(texts_in(args)))
    return next(
        (reason for n, (reason, one) in enumerate(mentions) if n >= _MOST_MENTIONS or not _is_echo(one, text, given)),
        None,
    )


def _unwrapped(text: str) -> str:
    return re.sub(rf"(?m)\A(?:{_WRAPPER}){{1,8}}", "", text.strip())


def _without_json(text: str, args: Any) -> str:
    """Puts a JSON error's message in its place, since its other fields may hold anything."""
    if start := re.search(r'(?:\[\s{0,8})?\{\s{0,80}"', text[:400]):
        with suppress(ValueError, RecursionError):
            body, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            if start.start() and any(text[start.start() : end] in one for one in texts_in(args)):
                return text  # It is quoted from the arguments.
            said = [text[: start.start()], message_in(body).replace("; ", "\n"), text[end:]]
            if status := status_in(body):
                said.insert(1, f"status {status}")
            if type(body) is dict and True in (body.get("timed_out"), body.get("timedOut")):
                said.insert(0, "command timed out")
            return "\n".join(said)
    return text


def _own_lines(text: str) -> Iterator[str]:
    lines = text.split("\n")
    if ran := re.search(_PROGRAM_RAN, text, re.MULTILINE):
        own = text[: ran.start()] if ran.start() < len(lines[0]) else ""
    else:
        own = re.sub(r"(?s)```.*?(?:```|\Z)", "", text)
    own = re.split(_CAPTURE_BEGINS, own, maxsplit=1, flags=re.MULTILINE)[0]
    if own != text:
        yield from (line for line in (lines[0], lines[-1]) if re.match(_PROGRAM_STOPPED, line))
    in_traceback = "traceback (most recent call last)" in own
    own = re.sub(r"(?m)^timeout$(?=\n[ \t])|^[ \t]{1,8}timeout$", "", own)  # in a list of fields or files
    for line in own.split("\n"):
        if not (re.match(_QUOTED_LINE, line) or (in_traceback and line.startswith(" "))):
            for pattern in _NOT_A_STATEMENT:
                line = re.sub(pattern, "", line)
            yield line.strip()


def _is_echo(mention: re.Match[str], report: str, given: str) -> bool:
    """Whether these words are only the arguments, given back. Arguments that merely use the same words hide nothing."""
    words, line = mention[0], mention.string
    if words not in given:
        return False
    before, after = line[: mention.start()], line[mention.end() :]
    for quote in "'\"`":
        if before.count(quote) % 2 and quote in after:
            quoted = before.rpartition(quote)[2] + words + after.partition(quote)[0]
            if all(part in given for part in quoted.removesuffix("...").split("\\n")):
                return True
            # The tool may have made a path or a reference of it.
            if words in (name := quoted.rpartition("/")[2]) and name in given.split("\n"):
                return True
    if re.search(_SOUGHT, report[: max(report.find(words), 0)]):
        return True
    if line in given and not report.startswith(line) and (len(line) > len(words) + 1 or f"\n{line}\n" in report):
        return True
    # An argument such as "The request timed out" is just what a real timeout would say, so an echo must hold more.
    repeated = (one for one in map(str.strip, given.split("\n")) if words in one and one in report)
    around = (one for one in repeated if line in one or line.startswith(one, max(0, len(before) - one.find(words))))
    return any(re.sub(_FILLER, "", one.replace(words, "")) for one in around)


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)
