"""Taking secrets out of error text.

Every pattern starts at a fixed mark or a word's edge, and consumes or bounds what it scans, so time is linear.
"""

import ipaddress
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from urllib.parse import quote, quote_plus

from callward.outcome.display import shortened, without_hidden

REDACTED = "[redacted]"
REPORT_LIMIT = 500
_MOST_QUOTES = 200

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|_pass|pwd(?!=/)|secret|token|credentials?|signature|cv[vc]|parola|şifre"
    r"|(?:api|access|account|secret|private|signing|subscription)[_ -]?key|session[_-]?id)"
)
_ASSIGNED = r"""\\?["']?[ \t]{0,3}(?:=>|[:=](?![:=])|(?<='),(?= b'))[ \t]{0,8}"""
_VALUE = r"""(?:\\"(.+?)(?:\\"|$)|b?"((?:[^"\\\n]|\\.)++)|b?'((?:[^'\\\n]|\\.)++)|([^\s"'\\{}\[\]][^\s"']*+))"""
_HOST_ENDINGS = "com|net|org|edu|gov|io|ai|cloud|tr|uk|eu|example|internal|intranet|local|localdomain|lan|corp|svc"
_PORT = r"(?::\d{1,5}\b)?"


def _names_a_secret(found: re.Match[str]) -> bool:
    """`/run/secret: Permission denied` names a file, and `Unexpected token: }` is a parser's."""
    before = found.string[max(0, found.start() - 64) : found.start()]
    return not (re.search(r"(?i)(?:/[\w.-]*|unexpected )\Z", before) and re.match(r"\w+: ", found[0]))


def _is_address(found: re.Match[str]) -> bool:
    try:
        ipaddress.ip_address(found[1])
    except ValueError:
        return False
    return True


def _is_card(found: re.Match[str]) -> bool:
    digits = [int(digit) for digit in reversed(found[1]) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


# What a pattern captures is hidden, if its test, where it has one, agrees.
_Patterns = tuple[tuple[str, Callable[[re.Match[str]], bool] | None], ...]
_CREDENTIALS: _Patterns = (
    # Credentials in a URL.
    (r":(?://|\\/\\/)([^\s/:@]{0,128}+:(?!\d+/)[^\s]{1,256}|[\w.~%-]{16,256}+)@", None),
    (r"""(?i)[?&#](?:key|sig|code|auth|jwt|pass|pw)=([^\s"'<>&]++)""", None),
    # Credentials that are named as such.
    (rf"""(?im)(?:authorization|cookie){_ASSIGNED}(?:(?=\\?["']|b["']){_VALUE}|([^\r\n]++))""", None),
    (r"\b(?:[Bb]earer|BEARER|Basic)[ \t]{1,8}(?![A-Za-z][a-z]{0,14}\b(?![\w+/=~-]|\.\w))([\w.~+/=-]{4,}+)", None),
    (rf"(?im){_SECRET_NAME}{_ASSIGNED}{_VALUE}", _names_a_secret),
    (r"--(?:password|token|secret|api-key) ([^\s-]\S*+)", None),
    # Credentials that are known by their shape.
    (r"(?s)(-----BEGIN [A-Z ]{0,24}PRIVATE KEY.*?(?:-----END [A-Z ]{1,48}-----|\Z))", None),
    (
        r"(?<![\w-])(eyJ[\w-]{4,}+(?:\.[\w-]*+){2,4}|sk-[\w-]{16,}+|[sr]k_(?:live|test)_\w{8,}+|whsec_\w{16,}+"
        r"|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{16,}+|xox[a-z]-[\w-]{10,}+|A[KS]IA[A-Z0-9]{16}\b"
        r"|AIza[\w-]{30,}+|ya29\.[\w-]{20,}+|(?:hf|npm)_[A-Za-z0-9]{30,}+|SG\.[\w-]{16,}+\.[\w-]{16,}+)",
        None,
    ),
)
_PRIVATE: _Patterns = (
    # A URL's credentials, host, query and fragment. Its path stays.
    (r""":(?://|\\/\\/)([^\s/\\?#"'<>)]*+)[^\s?#"'<>]*+(?:[?#]([^\s"'<>]++))?""", None),
    (r"://([^\s/:@]{0,128}+:(?!\d+/)[^\s]{1,256}@[\w.:-]++)", None),
    (r"""\?(?<=[\w/\]]\?)([\w.%-]{1,64}+=[^\s"'<>]*+)""", None),
    # Hosts and addresses. A dotted name is a host only by its ending or its setting: most are files or modules.
    (rf"(?<![\w./\\-])((?:[A-Za-z0-9-]++\.)+(?:{_HOST_ENDINGS})(?![\w(-]|\.\w){_PORT}|localhost\b{_PORT})", None),
    (r"""(?i)\b(?:host(?: ?name)?["']?(?:=|: ?(?=["'])| (?=["']))|server at (?=")|ENOTFOUND )["']?([\w.-]++)""", None),
    (r"(?i)\b(?:connect(?:ing|ion)? to(?: host)?|dial tcp) ([\w.-]++:\d{2,5})\b", None),
    (rf"(?<![\w.-])(?<!==)(\d{{1,3}}(?:\.\d{{1,3}}){{3}})(?!\w|\.\w)({_PORT})", _is_address),
    (r"(?i)(?<![\w:])([23f][0-9a-f]{3}(?::[0-9a-f]{0,4}){2,7}|::1(?=\]:\d|['\":]))(?!\w)", _is_address),
    # Personal data.
    (r"(?<![\w.%+-])([\w.%+-]++@(?!\dx\.)(?:[\w-]++\.)+[^\W\d_]{2,}+)", None),
    (r"(?<![\w.%+-])([\w.+-]++%40(?:[\w-]++\.)+[^\W\d_]{2,}+)", None),
    (
        r"(?<![\w.-])((?:[3-6]\d{3}|2[2-7]\d\d|9792)"
        r"(?:\d{11,12}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?!\w|[.-]\d)",
        _is_card,
    ),
)

_TERMINAL_CODES = r"\x1b\[[0-?]*+[ -/]*+[@-~]"
_STACK_TRACE = (
    r"(?m)Traceback \(most recent call last\):.*+(?:\n[ \t].*+)*+"  # Python
    r"""|^[ \t]*+File \\?".*+(?:\n {4}.*+)*+"""
    r"|^(?:During handling of the above|The above exception was).*+"
    r"|^[ \t]++(?:at (?=.*(?:\(|:\d))|\.\.\. \d++ |from \S+:\d).*+"  # JavaScript, Java, .NET, Ruby
    r"|^goroutine \d++ \[.*+(?:\n.*+\n\t.*+)*+"  # Go
    r"|^(?:#\d++ (?:/|\{main)|Stack trace:).*+"  # PHP
)
_ESCAPED_STACK_TRACE = r'\\n(?: {2,8}|\\t)(?:at |File \\"|/)'


_compiled = cache(re.compile)


def _spellings(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    in_url = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    in_json = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    return {
        secret,
        repr(secret)[1:-1],
        *in_url,
        *(re.sub("%..", lambda escape: escape[0].lower(), spelling) for spelling in in_url),
        *in_json,
        *(spelling.replace("/", "\\/") for spelling in in_json),
    }


def _secret_spans(text: str, secret: str) -> Iterator[tuple[int, int]]:
    if len(secret) < 3 or secret.lower() in ("true", "false", "null", "none"):
        return
    for spelling in _spellings(secret):
        start = text.find(spelling)
        while start >= 0:
            end = start + len(spelling)
            # A short value, such as a PIN, also turns up by chance inside longer words and numbers.
            if len(secret) >= 6 or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                yield start, end
            start = text.find(spelling, end)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hides the given secrets, and whatever looks like a credential, a host, an e-mail address or a card number."""
    return _hide(text, secrets, _matches(text, _CREDENTIALS + _PRIVATE))


def redact_credentials(text: str, secrets: Iterable[str], arguments: str) -> str:
    """Hides only secrets and credentials. What merely looks like one stays if it is quoted from the `arguments`."""
    found = enumerate(_matches(text, _CREDENTIALS))
    return _hide(text, secrets, ((a, b) for n, (a, b) in found if n >= _MOST_QUOTES or text[a:b] not in arguments))


def swap_credentials(text: str, secrets: Iterable[str], mark: Callable[[str], str]) -> str:
    """Puts the `mark` of each secret and credential in its place."""
    return _hide(text, secrets, _matches(text, _CREDENTIALS), mark)


def names_a_credential(name: str) -> bool:
    return bool(_compiled(rf"(?i)(?:{_SECRET_NAME}|authorization|cookie)\Z").search(name[-32:]))


def _matches(text: str, patterns: _Patterns) -> Iterator[tuple[int, int]]:
    for pattern, agrees in patterns:
        for found in _compiled(pattern).finditer(text):
            if agrees is None or agrees(found):
                yield from (found.span(group) for group, part in enumerate(found.groups(), 1) if part)


def _hide(
    text: str,
    secrets: Iterable[str],
    matches: Iterable[tuple[int, int]],
    mark: Callable[[str], str] = lambda hidden: REDACTED,
) -> str:
    # All are sought in the text as it came: hiding one first could break up another, and leave the rest of it.
    spans = [*(span for secret in secrets for span in _secret_spans(text, secret.strip())), *matches]
    pieces: list[str] = []
    shown_from = 0
    for start, end in sorted(spans):
        if start > shown_from or not pieces:
            pieces += (text[shown_from:start], mark(text[start:end]))
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


def quote_report(text: str, secrets: Iterable[str] = (), limit: int = REPORT_LIMIT) -> str:
    """A tool's error text as a model may see it: redacted, with no stack trace, on one short line."""
    # Hidden characters go first, or one inside a secret would keep it from being found.
    text = without_hidden(re.sub(_TERMINAL_CODES, "", text))
    text = redact(text, {spelling for secret in secrets for spelling in (secret, without_hidden(secret))})
    if re.search(_ESCAPED_STACK_TRACE, text):
        text = text.replace("\\n", "\n").replace("\\t", "\t")
    return shortened(" ".join(re.sub(_STACK_TRACE, "", text).split()), limit)
