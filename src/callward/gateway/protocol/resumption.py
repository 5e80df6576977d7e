"""The `requestState` by which a stateless client comes back to a call: signed, bound to the call, and used once."""

import base64
import hmac
import json
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from callward import Caller
from callward.gateway.protocol.wire import INVALID_PARAMS, Json, RpcError

_LIFETIME = 3600


@dataclass(slots=True, repr=False)
class Progress:
    """How far one call has come."""

    call_id: str = field(default_factory=lambda: os.urandom(12).hex())
    asked: list[str] = field(default_factory=list)
    """The statuses that the person has been asked about. Each is asked about once a call."""
    question: Json | None = None
    """The last of those questions, while its answer is awaited."""
    verdict: Json = field(default_factory=dict)
    """The call's answer, unless they decide."""
    servers_state: Any = None


class RequestStates:
    """The key is the journal's, so every gateway that shares the journal can take up another's call."""

    def __init__(self, guard_name: str, read_key: Callable[[], Awaitable[bytes]]) -> None:
        self._guard_name = guard_name
        self._read_key = read_key
        self._key: bytes | None = None
        self._spent: dict[str, float] = {}

    async def seal(self, progress: Progress, caller: Caller, params: Json) -> str:
        contents = [time.time() + _LIFETIME, os.urandom(8).hex(), asdict(progress)]
        payload = base64.urlsafe_b64encode(json.dumps(contents).encode()).decode()
        return f"{payload}.{await self._signature(payload, caller, params)}"

    async def open(self, state: Any, caller: Caller, params: Json) -> Progress:
        payload, _, signature = state.partition(".") if type(state) is str and state.isascii() else ("", "", "")
        if not hmac.compare_digest(signature, await self._signature(payload, caller, params)):
            raise RpcError(INVALID_PARAMS, "This requestState does not belong to this call. Nothing was sent.")
        expires, _, progress = json.loads(base64.urlsafe_b64decode(payload))
        now = time.time()
        if now > expires or signature in self._spent:
            raise RpcError(INVALID_PARAMS, "This requestState has expired or has been used. Nothing was sent now.")
        while self._spent and self._spent[oldest := next(iter(self._spent))] < now:
            del self._spent[oldest]
        self._spent[signature] = expires
        return Progress(**progress)

    async def _signature(self, payload: str, caller: Caller, params: Json) -> str:
        self._key = self._key or await self._read_key()
        arguments = params.get("arguments") or {}
        text = json.dumps(arguments, sort_keys=True, default=repr)  # those that could not be read are bytes
        who = [self._guard_name, caller.tenant, caller.id, caller.conversation]
        signed = ["request state", who, params["name"], text, payload]
        return hmac.new(self._key, json.dumps(signed).encode(), "sha256").hexdigest()
