"""The service that writes go to, and the network on the way."""

from collections.abc import Callable
from math import inf
from typing import Any

from callward import NEVER, Reason
from callward.engine.send.backend import Fault, Pause, Reply, Result
from simulator.contracts import Terms
from simulator.history import History, Request
from simulator.world import World

Respond = Callable[[Result], None]

_QUICK = (0.01, 0.1)
_SLOW = (0.8, 2, 7, 20, 50, 700)
_WITHOUT_TIMEOUT = 30.0
_UNTRUE_REPORT = Fault("report", text="It failed.")
_PARTIAL = (
    Reply(body := {"results": [{"status": 201}, {"status": 422}]}, body, 207),
    Reply(body := {"data": {"refund": {"id": "R-1"}}, "errors": [{"message": "No stock."}]}, body),
)


def is_partial(result: Result) -> bool:
    return any(result is one for one in _PARTIAL)


class Interrupt(BaseException):
    """A framework's own interrupt, raised by a tool that pauses."""


class Receiver:
    """It applies whatever reaches it, however often, unless the terms promise otherwise."""

    def __init__(self, world: World, terms: Terms, history: History) -> None:
        self._world, self._terms, self.history = world, terms, history
        self._fenced: set[str] = set()
        self._windows: dict[str, tuple[float, float]] = {}
        """For each operation, when it was first sent, and the shortest window that it was sent under."""
        self._stock = world.pick((1, 2))

    def send(self, request: Request, respond: Respond) -> None:
        """`respond` is called at most once, and perhaps long after the timeout."""
        world = self._world
        self.history.requests.append(request)
        first_sent, window = self._windows.get(request.operation, (request.sent, inf))
        self._windows[request.operation] = first_sent, min(window, _window_of(request))
        if world.strikes("request: cannot connect"):
            request.on_its_way = False
            world.after(world.about(*_QUICK), respond, Fault("unsent", Reason.CONNECTION))
            return
        delay = world.about(*_SLOW if world.strikes("request: delayed") else _QUICK)
        if world.strikes("request: lost"):
            request.on_its_way = False
            self._break_connection(respond)
            return
        world.after(delay, self._arrive, request, respond)

    def status(self, operation: str) -> Result:
        """As a status function gives it."""
        world, never = self._world, self._terms.never
        effects = self.history.effects_of(operation)
        if world.strikes("status: fails"):
            return world.pick((Fault("lost", Reason.TIMEOUT), Fault("http", None, 503), Fault("http", None, 401)))
        # A write that was done in part is neither applied nor absent.
        if world.strikes("status: lags") or not (effects or never) or any(one.in_part for one in effects):
            if world.strikes("status: finds nothing"):
                return self._nothing_found(operation)
            unseen: list[Result] = [Reply(None, None), Reply([], []), Fault("http", None, 404)]
            return world.pick(unseen)
        if effects:
            world.note("status: applied")
            self.disclose(operation)
            return Reply(effects[0].result, effects[0].result)
        world.note("status: never")
        if never == "fences":
            self._fenced.add(operation)
        for request in self.history.requests:
            request.on_its_way &= request.operation != operation
        return Reply(NEVER, NEVER)

    def find(self, operation: str) -> Result:
        """As a status tool gives it."""
        answer = self.status(operation)
        if not isinstance(answer, Reply):
            return answer
        is_found = any(answer.value is one.result for one in self.history.effects)
        state = "never" if answer.value is NEVER else "applied" if is_found else "unseen"
        found = {"state": state, "result": answer.value if state == "applied" else None}
        return Reply(found, found)

    def stock(self) -> Result:
        return Reply(self._stock, self._stock)

    def look(self, operation: str) -> bool | None:
        """What a careful person finds. None while a request may still land. They finish a partial write by hand."""
        if effects := self.history.effects_of(operation):
            effects[0].in_part = False
            self.disclose(operation)
            return True
        return None if any(one.on_its_way and one.operation == operation for one in self.history.requests) else False

    def disclose(self, operation: str) -> None:
        self.history.disclosed.setdefault(operation, self._world.now)

    def _nothing_found(self, operation: str) -> Reply:
        """A body that repeats what it was asked about, and so passes the contract's `match`."""
        asked = {"id": operation, "order": self.history.intents[operation].call.args["order"]}
        body = asked | self._world.pick(({"status": 404, "message": "Not Found"}, {"data": []}, {"found": False}))
        return Reply(body, body)

    def _is_overdue(self, request: Request) -> bool:
        """What an idempotency window rests on: a request that outlives both its timeout and the window is lost."""
        world, (first_sent, window) = self._world, self._windows[request.operation]
        timed_out = world.now > request.sent + (self._terms.timeout or _WITHOUT_TIMEOUT)
        return bool(_window_of(request)) and timed_out and world.now > first_sent + window

    def _arrive(self, request: Request, respond: Respond) -> None:
        world = self._world
        if self._is_overdue(request):
            request.on_its_way = False
            return
        dropped, request.on_its_way = not request.on_its_way or request.operation in self._fenced, False
        result = Fault("http", None, 409) if dropped else self._reject(request) or self._apply(request)
        if world.strikes("reply: lost"):
            self._break_connection(respond)
        else:
            delay = world.about(*_SLOW if world.strikes("reply: delayed") else _QUICK)
            world.after(delay, self._deliver, request, result, respond)

    def _reject(self, request: Request) -> Result | None:
        world = self._world
        if world.strikes("receiver: rejects"):
            status = world.pick((429, 429, 401, 401, 404, 409))
            return Fault("http", None, status, retry_after=world.pick((None, 2.0, 25.0)) if status == 429 else None)
        if world.strikes("receiver: 5xx before applying"):
            return Fault("http", None, 503)
        if world.strikes("tool: reports an error"):
            return Fault("report", world.pick((None, Reason.BUSINESS_RULE, Reason.RATE_LIMITED)), text="It failed.")
        if world.strikes("receiver: pauses"):
            return Pause(Interrupt())
        return self._wrong_reply() if world.strikes("reply: wrong") else None

    def _apply(self, request: Request) -> Result:
        world, history = self._world, self.history
        earlier, window = history.effects_of(request.operation), self._windows[request.operation][1]
        # That a step back of the clock stretches the window is a stated limit of the promise.
        if earlier and window and world.now <= (earlier[-1].applied or 0) + window + world.stepped_back:
            world.note("receiver: knows the id", request.operation[:8])
            request.result, request.in_part = earlier[-1].result, earlier[-1].in_part
        else:
            world.note("receiver: applies", request.call.tool, request.operation[:8], "from", request.call.name)
            request.applied, request.result = world.now, {**request.call.args, "number": len(history.effects)}
            history.effects.append(request)
            self._stock += 1 if request.call.tool == "undo" else -1
            if world.strikes("tool: reports an error after applying"):
                return _UNTRUE_REPORT
            request.in_part = world.strikes("tool: applies a part")
        if request.in_part:
            return world.pick(_PARTIAL)
        if world.strikes("tool: hides a crash"):
            return Fault("report", text=world.pick((f"Error executing tool {request.call.tool}", "")))
        if world.strikes("tool: raises after applying"):
            return Fault("exception", None, world.pick((None, 404)), error=KeyError("row"))
        if world.strikes("reply: 5xx after applying"):
            return Fault("http", None, world.pick((500, 502, 503, 408, 202, 303)))
        return self._wrong_reply() if world.strikes("reply: wrong") else Reply(request.result, request.result)

    def _wrong_reply(self) -> Reply:
        wrong: Any = self._world.pick(({"order": "other"}, {"error": "HTTP 502"}, "<html>Sign in</html>"))
        return Reply(wrong, wrong)

    def _deliver(self, request: Request, result: Result, respond: Respond) -> None:
        if result is _UNTRUE_REPORT:
            self.history.misreported.add(request.operation)
            self.disclose(request.operation)
        elif isinstance(result, Reply) and result.value is request.result:
            self.disclose(request.operation)
        respond(result)

    def _break_connection(self, respond: Respond) -> None:
        """Or leaves it hanging, for the timeout to end."""
        if self._world.chance(0.5):
            self._world.after(self._world.about(*_QUICK), respond, Fault("lost", Reason.CONNECTION))


def _window_of(request: Request) -> float:
    """0 if it goes without an idempotency key."""
    return (request.call.tool == "act" and request.call.terms.window) or 0
