import inspect
import json

from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_context
from fastmcp.server.middleware import Middleware
from fastmcp.server.middleware.error_handling import RetryMiddleware
from fastmcp.tools import Tool
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult

from benchmarks.scoreboard.chats.chat import CAREFUL_WORDS, NEVER_RETRIED, TRANSIENT, Chat, is_function, wait
from callward import Caller
from callward.adapters.fastmcp import CallwardMiddleware, own_tools


class FastMCPChat(Chat):
    """A server has no model, so a client's loop stands in. Callward is told the turn and the user's words."""

    Report = ToolError

    def build(self, tools):
        self.turn = 0
        self.server = FastMCP("shop", strict_input_validation=self.best, mask_error_details=self.best)
        if self.best:
            self.server.add_middleware(_WordingErrors())
            self.server.add_middleware(_Retrying(base_delay=0.01, retry_exceptions=TRANSIENT))
        if self.guard:
            self.server.add_middleware(CallwardMiddleware(self.guard, **{"caller": self._caller, **self.options}))
            tools = [*tools, *own_tools(self.guard)]
        for tool in tools:
            if is_function(tool):
                tool = Tool.from_function(
                    _asking_first(tool, self.gated[tool.__name__]) if tool.__name__ in self.gated else tool
                )
            self.server.add_tool(tool)

    def start(self):
        self.turn += 1
        if self.guard:
            self.guard.hear(self.words, self._caller(None))
        wait(self._converse([], []))

    def take_over(self, other):
        """A question can be answered only where it was put, so the model just goes on, with this server."""
        self.turn, self.script = other.turn, other.script
        return self._attempt(lambda: wait(self._converse([], [])))

    def save(self):
        return self._paused, self._results

    def resume(self, saved, approve):
        paused, results = saved
        rounds = []
        for call, asked in paused:
            answer = ElicitResult(action="accept", content={"approve": approve(json.loads(call.text))})
            rounds.append(
                (
                    call,
                    {
                        "input_responses": dict.fromkeys(asked.input_requests, answer),
                        "request_state": asked.request_state,
                    },
                )
            )
        wait(self._converse(rounds, [*results]))

    async def _converse(self, rounds, results):
        async with Client(self.server, elicitation_handler=_never_asked) as client:
            while rounds or (rounds := [(call, {}) for call in self.next_calls(_drain(results))]):
                self._paused, self._results = [], results
                for call, more in rounds:
                    args = json.loads(call.text or "{}")
                    result = await client.session.call_tool(call.name, args, allow_input_required=True, **more)
                    if isinstance(result, InputRequiredResult):
                        self._paused.append((call, result))
                        self.waiting.append(args)
                    else:
                        results.append("\n".join(block.text for block in result.content))
                if self._paused:
                    return
                rounds = []

    def _caller(self, _):
        who = self.context or Caller(f"client of {self.conversation or id(self)}")
        return Caller(
            who.id,
            tenant=who.tenant,
            conversation=self.conversation,
            turn=self.turn,
            locale=who.locale,
            attributes=who.attributes,
        )


class _Retrying(RetryMiddleware):
    async def on_request(self, context, call_next):
        if getattr(context.message, "name", None) in NEVER_RETRIED:
            return await call_next(context)
        return await super().on_request(context, call_next)


class _WordingErrors(Middleware):
    async def on_call_tool(self, context, call_next):
        try:
            return await call_next(context)
        except ToolError as error:
            if isinstance(error.__cause__, TRANSIENT):
                raise ToolError(CAREFUL_WORDS) from error
            raise


def _drain(results):
    drained = results.copy()
    results.clear()
    return drained


async def _never_asked(*_):
    raise AssertionError("It only tells the server that this client can ask its user.")


def _asking_first(function, needs_approval):
    """FastMCP's own way to ask: the tool returns a question, and is called again with the answer."""

    def tool(**args):
        if not needs_approval(args):
            return function(**args)
        if answers := get_context().input_responses:
            return function(**args) if answers["ok"].content["approve"] else {"declined": True}
        schema = {"type": "object", "properties": {"approve": {"type": "boolean"}}}
        question = ElicitRequest(params=ElicitRequestFormParams(message="Go ahead?", requested_schema=schema))
        return InputRequiredResult(input_requests={"ok": question}, request_state="asked")

    tool.__name__, tool.__annotations__ = function.__name__, function.__annotations__
    tool.__signature__ = inspect.signature(function)
    return tool
