"""Reads an HTTP response, within limits, into a reply or a fault."""

import json
import re
from typing import TYPE_CHECKING, Any

from callward.backends.error_replies import MAX_ERROR_BODY, error_text, wait_in
from callward.engine.send.backend import Fault, Reply
from callward.outcome.plain import to_plain
from callward.outcome.terms import Reason

if TYPE_CHECKING:
    from httpx2 import Response

MAX_REPLY_BYTES = 16 * 1024 * 1024
"""After decompression."""
_PAGE = re.compile(r"\s*<(!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_OBJECT_OR_ARRAY = re.compile(r"\s*[{\[]")
_decode_json = json.JSONDecoder(strict=False).decode  # unlike jiter, it accepts half a surrogate pair


def read(response: "Response", *, accept_202: bool = False) -> Reply | Fault:
    """Raises httpx2's transport errors if the body of a success breaks off."""
    from httpx2 import DecodingError, RequestError

    status, headers = response.status_code, response.headers
    body = bytearray()
    if (status == 202 and not accept_202) or not 200 <= status < 300:
        try:  # noqa: SIM105
            _read_into(body, response, MAX_ERROR_BODY)
        except RequestError:
            pass  # the status stands, whatever became of its explanation
        return Fault("http", None, status, error_text(bytes(body), response.charset_encoding), wait_in(headers, status))
    try:
        declared = int(headers.get("content-length", 0))
        if declared > MAX_REPLY_BYTES or not _read_into(body, response, MAX_REPLY_BYTES):
            return Fault("lost", Reason.BAD_REPLY, status, f"The reply is larger than {MAX_REPLY_BYTES} bytes.")
        content_type = headers.get("content-type", "").lower()
        if content_type.startswith("application/problem+"):
            return Fault("lost", Reason.BAD_REPLY, status, "The reply describes a problem, whatever its status.")
        charset = response.charset_encoding if "charset" in content_type and "utf-8" not in content_type else None
        text = body.decode(charset or "utf-8", "surrogatepass").removeprefix("\ufeff")
        value = _value(text, content_type.partition(";")[0].strip())
    except (DecodingError, ValueError, LookupError, RecursionError):
        return Fault("lost", Reason.BAD_REPLY, status, "The reply is neither JSON nor plain text.")
    return Reply(value, value, status)


def _read_into(body: bytearray, response: "Response", limit: int) -> bool:
    """False if there is more than `limit`. httpx2 decompresses at most 1 MiB at a time."""
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            return False
    return True


def _value(text: str, media_type: str) -> Any:
    if not text or text.isspace():
        return None
    claims_json = media_type.endswith(("/json", "+json"))
    # Servers often mislabel JSON. A bare 007 or 1e5 under another label is text, though.
    if claims_json or _OBJECT_OR_ARRAY.match(text):
        try:
            return to_plain(_decode_json(text))
        except json.JSONDecodeError:
            if claims_json:
                raise
    if media_type in ("text/html", "application/xhtml+xml") or _PAGE.match(text):
        raise ValueError("A page, such as a proxy's or a sign-in form, is not the tool's answer.")
    return text
