"""One request to the server, and its answer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from callward.gateway.protocol import wire
from callward.gateway.protocol.wire import Json, RpcError, Sink, section
from callward.integration import Fault

Answer: TypeAlias = Json | Fault
"""The server's response, or why there is none."""


@dataclass(slots=True, eq=False)
class Exchange:
    """A request to the server that awaits its response."""

    method: str
    params: Json | None
    on_answer: Callable[[Answer], None]
    sink: Sink | None = None
    """Where the server's messages about this request go."""
    client_id: wire.RequestId | None = None
    input_schema: Any = None
    cancelled: bool = False
    id: int = 0
    """The server knows the request by this id, so that ours and the client's never clash."""
    clients_token: Any = None
    """The client's progress token, if the server had to be given another."""

    @property
    def token(self) -> Any:
        return section(self.params, "_meta").get("progressToken")

    @property
    def takes_logs(self) -> bool:
        return not wire.is_stateless(self.params) or wire.LOG_LEVEL in section(self.params, "_meta")

    def take_own_token(self) -> None:
        self.clients_token = self.token
        meta = {**section(self.params, "_meta"), "progressToken": f"callward-{self.id}"}
        self.params = {**(self.params or {}), "_meta": meta}

    def readdressed(self, message: Json) -> Json:
        """A message about this request, with the subscription id and progress token that the client knows."""
        body = section(message, "params" if "method" in message else "result")
        if "_meta" in body and wire.SUBSCRIPTION in section(body, "_meta"):
            body["_meta"][wire.SUBSCRIPTION] = self.client_id
        if self.clients_token is not None and message.get("method") == "notifications/progress":
            body["progressToken"] = self.clients_token
        return message


def notice_in(cancellation: asyncio.CancelledError) -> Json | None:
    """The parameters of the client's `notifications/cancelled`, which the relay cancels a task with."""
    return next((notice for notice in cancellation.args if type(notice) is dict), None)


def result_of(answer: Answer) -> Json:
    """The result of a request that the gateway made for itself."""
    if isinstance(answer, Fault):
        raise RpcError(wire.INTERNAL_ERROR, answer.text)
    if error := section(answer, "error"):
        code = error["code"] if type(error.get("code")) is int else wire.INTERNAL_ERROR
        raise RpcError(code, str(error.get("message")), error.get("data"))
    return section(answer, "result")
