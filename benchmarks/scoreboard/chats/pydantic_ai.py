import functools

from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.scoreboard.chats.chat import CAREFUL_WORDS, TRANSIENT, Chat, is_function, wait
from callward.adapters.pydantic_ai import CallwardCapability, own_tools


class PydanticAIChat(Chat):
    Report = ModelRetry

    def build(self, tools):
        self.history = []
        self.model = FunctionModel(self._respond)
        self.tools = [self._as_tool(tool) if is_function(tool) else tool for tool in tools]
        self.tools += own_tools(self.guard) if self.guard else []
        self.agent = Agent(
            self.model,
            tools=self.tools,
            output_type=[str, DeferredToolRequests],
            capabilities=[CallwardCapability(self.guard, **self.options)] if self.guard else [],
        )

    def start(self):
        self.run(self.words, message_history=self.history)

    def save(self):
        return ModelMessagesTypeAdapter.dump_json(self.history), self.result.output.approvals

    def resume(self, saved, approve):
        history, asked = saved
        answers = DeferredToolResults(approvals={call.tool_call_id: approve(call.args_as_dict()) for call in asked})
        self.run(None, message_history=ModelMessagesTypeAdapter.validate_json(history), deferred_tool_results=answers)

    def run(self, prompt, **more):
        self.result = wait(self.agent.run(prompt, conversation_id=self.conversation, deps=self.context, **more))
        self.history, self.shown = self.result.all_messages(), self.result.output
        self.waiting = [call.args_as_dict() for call in getattr(self.result.output, "approvals", ())]

    async def _respond(self, messages, _):
        results = [part.model_response_str() for part in messages[-1].parts if part.part_kind == "tool-return"]
        calls = [ToolCallPart(*call) for call in self.next_calls(results)]
        return ModelResponse(calls or [TextPart(self.last_words)])

    def _as_tool(self, function):
        def ask_first(ctx, **args):
            if not ctx.tool_call_approved and self.needs_approval(function.__name__, args):
                raise ApprovalRequired

        gate = ask_first if function.__name__ in self.gated else None
        return Tool(_asking_to_retry(function) if self.best else function, args_validator=gate)


def _asking_to_retry(function):
    """pydantic-ai retries a tool by asking the model to."""

    @functools.wraps(function)
    def tool(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except TRANSIENT as error:
            raise ModelRetry(CAREFUL_WORDS) from error

    return tool
