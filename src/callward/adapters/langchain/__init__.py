"""Guards the tools of LangChain's agents and LangGraph's tool nodes."""

from callward.contract.extras import needs_extra

with needs_extra("langchain"):
    from callward.adapters.langchain.middleware import CallwardMiddleware, own_tools

__all__ = ["CallwardMiddleware", "own_tools"]
