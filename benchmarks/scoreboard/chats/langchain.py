import sqlite3
from itertools import takewhile
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from langchain_core.utils.json import parse_partial_json
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from benchmarks.scoreboard.chats.chat import CAREFUL_WORDS, NEVER_RETRIED, TRANSIENT, Chat, is_function, wait
from callward.adapters.langchain import CallwardMiddleware, own_tools


class ScriptedModel(BaseChatModel):
    next_calls: Any
    last_words: Any = lambda: "That is all."
    _llm_type = property(lambda _: "scripted")

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        results = [message.text for message in takewhile(lambda one: one.type == "tool", reversed(messages))]
        calls = self.next_calls(results[::-1])
        message = AIMessage(
            "" if calls else self.last_words(),
            # As LangChain reads a streamed call.
            tool_calls=[{"name": name, "args": parse_partial_json(text or "{}"), "id": id} for name, text, id in calls],
            additional_kwargs={"tool_calls": [{"id": id, "function": {"arguments": text}} for _, text, id in calls]},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, *_, **__):
        return self._generate(messages)


class _WordingOnly(ToolRetryMiddleware):
    """An agent takes only one middleware of a class."""


class LangChainChat(Chat):
    Report = ToolException
    is_async = False

    def build(self, tools):
        self.tools = [self._as_tool(tool) if is_function(tool) else tool for tool in tools]
        self.model = ScriptedModel(next_calls=self.next_calls, last_words=lambda: self.last_words)
        self.config = {"configurable": {"thread_id": self.conversation}} if self.conversation else {}
        self.history, self.saver = [], None
        if self.folder:
            self.saver = SqliteSaver(sqlite3.connect(self.folder / "checkpoints.db", check_same_thread=False))
        elif self.conversation:
            self.saver = InMemorySaver()
        self.callward = self.guard and CallwardMiddleware(self.guard, **self.options)
        self.tools += own_tools(self.guard) if self.guard else []
        self.graph = self.compile()

    def compile(self):
        middleware = []
        if self.best:
            wording = {"retry_on": TRANSIENT, "on_failure": lambda _: CAREFUL_WORDS}
            middleware.append(ToolRetryMiddleware(initial_delay=0.01, **wording))
            middleware.append(_WordingOnly(max_retries=0, tools=NEVER_RETRIED, **wording))
        if self.gated:
            asking = {"allowed_decisions": ["approve", "reject"], "when": self._asks_about}
            middleware.append(HumanInTheLoopMiddleware(dict.fromkeys(self.gated, asking), interrupt_mode="per_call"))
        middleware += [self.callward] if self.callward else []
        return create_agent(self.model, self.tools, middleware=middleware, checkpointer=self.saver)

    def start(self):
        self.invoke({"messages": [*([] if self.saver else self.history), ("user", self.words)]}, self.config)

    def save(self):
        return self.graph.get_state(self.config).config, self.interrupts

    def resume(self, saved, approve):
        config, interrupts = saved
        if config == self.graph.get_state(self.config).config:
            config = self.config
        else:
            # The thread has moved on. Going back to that checkpoint asks again, and gets the same answer.
            self.invoke(None, config)
            config, interrupts = self.config, self.interrupts
        answers = {one.id: {"type": "approve" if approve(one.value["args"]) else "reject"} for one in interrupts}
        if answers:
            self.invoke(Command(resume=answers), config)

    def recover(self, *_):
        return self._attempt(lambda: self.invoke(None, self.config))

    def invoke(self, request, config):
        run = self.graph.ainvoke if self.is_async else self.graph.invoke
        state = run(request, config, context=self.context, **({"durability": "sync"} if self.saver else {}))
        state = wait(state) if self.is_async else state
        self.history, self.interrupts = state["messages"], state.get("__interrupt__", [])
        self.shown = self.history[-1].text
        self.waiting = [one.value["args"] for one in self.interrupts if isinstance(one.value, dict)]

    def close(self):
        if self.folder:
            self.saver.conn.close()

    def _asks_about(self, request):
        return self.needs_approval(request.tool_call["name"], request.tool_call["args"])

    def _as_tool(self, function):
        tool = StructuredTool.from_function(function, description=function.__name__)
        if self.best:
            tool.args_schema = type(tool.name, (tool.args_schema,), {"model_config": {"extra": "forbid"}})
        return tool


class ToolNodeChat(LangChainChat):
    """A graph of one's own, whose node is set to turn every exception into a message."""

    def compile(self):
        wrap, awrap = self.callward.wrap_tool_call, self.callward.awrap_tool_call
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [self.model.invoke(state["messages"])]})
        graph.add_node(
            "tools", ToolNode(self.tools, handle_tool_errors=True, wrap_tool_call=wrap, awrap_tool_call=awrap)
        )
        graph.add_node("review", self.callward.review_node(self.tools))
        graph.add_edge(START, "model").add_edge("tools", "model")
        graph.add_conditional_edges("model", tools_condition, {"tools": "tools", END: "review"})
        return graph.compile(self.saver)


class AsyncLangChainChat(LangChainChat):
    is_async = True


class AsyncToolNodeChat(ToolNodeChat):
    is_async = True
