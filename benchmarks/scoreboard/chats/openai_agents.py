import json
from itertools import takewhile

from agents import (
    Agent,
    Model,
    ModelResponse,
    RunConfig,
    Runner,
    RunState,
    Usage,
    default_tool_error_function,
    function_tool,
)
from agents.testing import assistant_message, function_call

from benchmarks.scoreboard.chats.chat import CAREFUL_WORDS, TRANSIENT, Chat, is_function, wait
from callward import ToolError
from callward.adapters.openai_agents import guard_agent, own_tools


class ScriptedModel(Model):
    def __init__(self, next_calls, last_words=lambda: "That is all."):
        self.next_calls, self.last_words = next_calls, last_words

    async def get_response(self, system_instructions, input, *_, **__):
        latest = takewhile(lambda item: item.get("type") == "function_call_output", reversed(input))
        calls = self.next_calls([str(item["output"]) for item in latest][::-1])
        output = [function_call(name, text, call_id=id) for name, text, id in calls]
        return ModelResponse(output or [assistant_message(self.last_words())], Usage(requests=1), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


class OpenAIAgentsChat(Chat):
    """The SDK has no retries for tools, and no error of its own for a tool to raise."""

    Report = ToolError

    def build(self, tools):
        self.history = []
        tools = [self._as_tool(tool) if is_function(tool) else tool for tool in tools]
        self.agent = Agent("shop", model=ScriptedModel(self.next_calls, lambda: self.last_words), tools=tools)
        if self.guard:
            self.agent.tools += own_tools(self.guard)
            guard_agent(self.guard, self.agent, **self.options)

    def start(self):
        self.run([*self.history, {"role": "user", "content": self.words}], context=self.context)

    def save(self):
        return self.result.to_state().to_string(context_serializer=lambda _: {})

    def resume(self, saved, approve):
        state = wait(RunState.from_string(self.agent, saved, context_override=self.context))
        for item in state.get_interruptions():
            (state.approve if approve(json.loads(item.arguments)) else state.reject)(item)
        self.run(state)

    def run(self, request, **more):
        self.result = wait(
            Runner.run(self.agent, request, max_turns=50, run_config=RunConfig(group_id=self.conversation), **more)
        )
        self.history, self.shown = self.result.to_input_list(), self.result.final_output
        self.waiting = [json.loads(item.arguments) for item in self.result.interruptions]

    def _as_tool(self, function):
        async def asks(ctx, args, call_id):
            return self.needs_approval(function.__name__, args)

        wording = {"failure_error_function": _word_error} if self.best else {}
        return function_tool(function, needs_approval=function.__name__ in self.gated and asks, **wording)


def _word_error(ctx, error):
    return CAREFUL_WORDS if isinstance(error, TRANSIENT) else default_tool_error_function(ctx, error)
