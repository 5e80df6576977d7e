"""Reads the annotations of an author's functions, tools and hooks alike."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from callward.contract.caller import Caller, Operation


def unbound(function: Callable[..., Any]) -> tuple[Any, set[str]]:
    """What is inside any partials, and the keywords that they bind. A model's argument must never replace those."""
    bound: set[str] = set()
    while isinstance(function, partial):
        bound.update(function.keywords)
        function = function.func
    return function, bound


def resolve(annotation: Any, function: Any) -> Any:
    """The type that one of the function's annotations stands for. Raises whatever evaluating its text does."""
    if annotation is inspect.Parameter.empty:
        return Any
    if type(annotation) is type:
        return annotation
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return get_type_hints(holder, names, {}, include_extras=True)["hint"]
    except NameError:
        return get_type_hints(holder, names, _enclosing_names(function), include_extras=True)["hint"]


def unresolved(error: Exception) -> str:
    return f"cannot be resolved ({error}). Import or define the type first, and not only under TYPE_CHECKING."


def _enclosing_names(function: Any) -> dict[str, Any]:
    """A string annotation may name a local of the function that defines this one, if that is still running."""
    code = getattr(function, "__code__", None)
    frame = inspect.currentframe()
    while frame and not any(constant is code for constant in frame.f_code.co_consts if constant):
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}


def bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def union_members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def injected(annotation: Any) -> type | None:
    """`Caller` or `Operation`, if the annotation asks for one."""
    if annotation is Any:
        return None
    members = [member for member in union_members(bare(annotation)) if member is not NoneType]
    return next((kind for kind in (Caller, Operation) if members == [kind]), None)
