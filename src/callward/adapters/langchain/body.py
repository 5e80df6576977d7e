"""Sees what a tool's own code returned or raised. LangChain passes on only a text about it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from inspect import signature
from typing import Any, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool


class Body:
    entered = False
    returned: Any = None
    raised: Exception | None = None

    def watch(self, tool: BaseTool) -> BaseTool:
        """A copy for one attempt. `_run` and `_arun`, which subclasses implement, still run on the original."""
        if not issubclass(kind := type(tool), BaseTool):
            self.entered = True  # for all that we can see
            return tool

        def run(*args: Any, **kwargs: Any) -> Any:
            self.entered = True
            try:
                self.returned = returned = tool._run(*args, **kwargs)
            except Exception as error:
                self.raised = error
                raise
            return returned

        async def arun(*args: Any, **kwargs: Any) -> Any:
            self.entered = True
            try:
                self.returned = returned = await tool._arun(*args, **kwargs)
            except Exception as error:
                self.raised = error
                raise
            return returned

        self.entered, self.returned, self.raised = False, None, None
        run.__dict__, run.__annotations__ = _declared_by(kind._run)
        arun.__dict__, arun.__annotations__ = _declared_by(kind._arun)
        watched = tool.__copy__()
        vars(watched).update(_run=run, _arun=arun)
        return watched


def config_parameters(tool: BaseTool) -> Collection[str]:
    return _declared_by(tool.__class__._run)[1] if tool.args_schema is None else ()


@lru_cache(maxsize=1024)
def _declared_by(method: Callable[..., Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """LangChain reads from a method's signature and hints whether to pass it callbacks and the config."""
    attributes: dict[str, Any] = {"__wrapped__": method}
    hints = {}
    with suppress(Exception):  # an annotation may name what only a type checker imports
        attributes["__signature__"] = signature(method)
        hints = {name: hint for name, hint in get_type_hints(method).items() if hint is RunnableConfig}
    return attributes, hints
