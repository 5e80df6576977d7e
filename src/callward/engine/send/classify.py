"""Judges a fault on two axes: may it pass with time, and may it have had an effect?"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from callward.checks.replies import complains_of_sent_field
from callward.contract.model import Contract, ErrorPattern
from callward.engine.send.backend import Fault
from callward.outcome.terms import ABOUT_ACCESS, Problem, Reason

_STATUS_REASONS = {
    **dict.fromkeys((401, 407), Reason.UNAUTHENTICATED),
    **dict.fromkeys((403, 451), Reason.FORBIDDEN),
    **dict.fromkeys((404, 410), Reason.NOT_FOUND),
    **dict.fromkeys((402, 409, 412, 423, 424), Reason.BUSINESS_RULE),
    **dict.fromkeys((425, 429), Reason.RATE_LIMITED),
    **dict.fromkeys((405, 501, 505), Reason.CONTRACT),
    408: Reason.TIMEOUT,
}
_NEVER_CLEAN = frozenset({Reason.TIMEOUT, Reason.CONNECTION, Reason.BAD_REPLY})
# Matched against folded text. A bare 500 may be an amount, so a status needs a word beside it.
_SIGNS_OF_DOUBT = {
    Reason.TIMEOUT: r"time(?:d[ _-]?|[ _-]?)out|deadline[ _]?(?:was )?exceeded|zaman aşimi",
    Reason.CONNECTION: (
        r"connection[ _]?(?:was |has been |is )?(?:error|reset|lost|closed|aborted|dropped|refused|terminated|broken"
        r"|failed|interrupted)|lost (?:the )?connection|closed the connection|disconnected|broken ?pipe|socket hang ?up"
        r"|\beconn(?:reset|aborted|refused)|\bepipe\b|unexpected eof|network error|fetch failed|gone away"
        r"|bağlanti(?:si)? (?:koptu|kesildi|hatasi)"
    ),
    Reason.UNAVAILABLE: (
        r"(?:http(?:/[\d.]+)?|status|error|code|returned|responded with|hata(?:si)?)\W{0,3}5(?:[0-2]\d|xx)(?![\d.,]?\d)"
        r"|\b5xx\b|\b5[0-2]\d\W{1,3}(?:server )?error|internal ?server ?error|bad ?gateway|service ?unavailable"
    ),
    # The tool may itself stand behind a guard, and pass on its verdict.
    Reason.TOOL_ERROR: r"may or may not have|işlem doğrulanamadi",
}


@dataclass(slots=True)
class Failure:
    reason: Reason
    possible: bool = False
    """A write may have had its effect."""
    report: str | None = field(default=None, repr=False)
    """Text that the model may see, once redacted."""
    problems: tuple[Problem, ...] = ()
    retry_after: float | None = None

    @property
    def suspect(self) -> bool:
        return self.reason is Reason.TOOL_ERROR and not self.possible


def classify(fault: Fault, contract: Contract, args: dict[str, Any]) -> Failure:
    if fault.kind in ("unsent", "lost"):
        assert fault.reason
        # Arguments that could not be sent are described in the backend's own words.
        return Failure(fault.reason, fault.kind == "lost", fault.text if fault.reason is Reason.INVALID else None)
    if pattern := find_pattern(fault, contract):
        failure = _mapped(fault, pattern, args)
    elif fault.kind == "exception":
        # It describes only the function's last request, so it never proves that there was no effect.
        failure = Failure(fault.reason or _status_reason(fault.http_status), possible=True, report=fault.told)
    else:
        failure = _unmapped(fault)
        if failure.reason in (Reason.INVALID, Reason.TOOL_ERROR) and (
            name := complains_of_sent_field(fault.text, args)
        ):
            failure = Failure(Reason.CONTRACT, failure.possible, problems=(Problem(name, "required"),))
    failure.retry_after = fault.retry_after
    if failure.reason is Reason.UNAUTHENTICATED:
        failure.report = None
    return failure


def find_pattern(fault: Fault, contract: Contract) -> ErrorPattern | None:
    text = _fold(fault.text) if contract.errors else ""
    for pattern in contract.errors:
        if (
            (pattern.exception is None or isinstance(fault.error, pattern.exception))
            and pattern.status in (None, fault.http_status)
            and (pattern.contains is None or _fold(pattern.contains) in text)
        ):
            return pattern
    return None


def _mapped(fault: Fault, pattern: ErrorPattern, args: dict[str, Any]) -> Failure:
    server_error = (fault.http_status or 0) >= 500
    # The model could have put the phrase there, for the receiver to echo.
    echoed = pattern.contains and _fold(pattern.contains) in _fold(json.dumps(args, ensure_ascii=False))
    sign = _sign_of_doubt(fault.text)
    if server_error and (pattern.status or pattern.contains):
        # The author knows this very error, so the status alone is no sign.
        doubtful = pattern.reason is Reason.UNAVAILABLE or sign in _NEVER_CLEAN
    else:
        doubtful = server_error or sign is not None
    possible = pattern.reason in _NEVER_CLEAN or (
        not _turned_away(fault) and (doubtful or bool(echoed) or fault.reason in _NEVER_CLEAN)
    )
    return Failure(pattern.reason, possible, pattern.contains if server_error else fault.text)


def _unmapped(fault: Fault) -> Failure:
    if fault.kind == "http":
        reason = fault.reason or _status_reason(fault.http_status)
        shown = _turned_away(fault) and reason not in ABOUT_ACCESS
        return Failure(reason, not _turned_away(fault), fault.text if shown else None)
    # A report that was raised over a 5xx speaks of one, whatever its words.
    status = fault.http_status or 0
    sign = _sign_of_doubt(fault.text) or (_status_reason(status) if status >= 500 or status == 408 else None)
    reason = fault.reason or sign or Reason.TOOL_ERROR
    return Failure(reason, sign is not None or reason in _NEVER_CLEAN, fault.text)


def _turned_away(fault: Fault) -> bool:
    return fault.kind == "http" and 400 <= (fault.http_status or 0) < 500 and fault.http_status != 408


def _status_reason(status: int | None) -> Reason:
    if status is None:
        return Reason.TOOL_ERROR
    by_class = Reason.UNAVAILABLE if status >= 500 else Reason.INVALID if status >= 400 else Reason.BAD_REPLY
    return _STATUS_REASONS.get(status, by_class)


def _sign_of_doubt(text: str) -> Reason | None:
    folded = _fold(text)
    return next((reason for reason, sign in _SIGNS_OF_DOUBT.items() if re.search(sign, folded)), None)


def _fold(text: str) -> str:
    """Ignores case, for the Turkish dotted and dotless i too."""
    return text.replace("İ", "i").replace("ı", "i").casefold()
