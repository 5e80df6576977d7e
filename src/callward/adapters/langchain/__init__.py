"""Guards the tools of LangChain's agents and LangGraph's tool nodes."""

from callward.adapters.frameworks import importing

with importing("langchain", "langchain", "langgraph"):
    from callward.adapters.langchain.middleware import CallwardMiddleware, own_tools

__all__ = ["CallwardMiddleware", "own_tools"]
