"""Every worker looks for a freeze before every send of a write, retries and resends included."""

from collections.abc import Iterator

from simulator.history import Call, History


def ignored(history: History) -> Iterator[str]:
    """A freeze that comes between the look and the send cannot be seen. One from before the last send can."""
    last_sent: dict[Call, float] = {}
    for request in history.requests if history.freezes else ():
        since, last_sent[request.call] = last_sent.get(request.call, request.call.started), request.sent
        if any(one.covers(request.call) and one.began < since and request.sent < one.ended for one in history.freezes):
            yield f"freeze: {request} was sent while its tool was frozen"


def may_be_frozen(history: History, call: Call) -> bool:
    return any(one.covers(call) and one.began < call.ended and call.started < one.ended for one in history.freezes)
