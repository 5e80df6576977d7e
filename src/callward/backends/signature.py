"""Reads a tool's signature: which parameters the model fills, which we inject, and which are already bound."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from callward.contract.caller import Caller, Operation
from callward.contract.errors import ContractError

NO_DEFAULT: Any = inspect.Parameter.empty
REST = "**"
"""The name under which `**kwargs` stands among the parameters, as a dict."""


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    annotation: Any
    default: Any = NO_DEFAULT


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise ContractError(f"A tool must be a function, and this is a {type(function).__name__}.")
        self.reserved: set[str] = set()
        """Names that the model must never fill, even through `**kwargs`."""
        target: Any = function
        while isinstance(target, partial):
            self.reserved.update(target.keywords)
            target = target.func
        self.name: str = getattr(target, "__name__", type(target).__name__)
        self.description = inspect.cleandoc(target.__doc__ or "")
        if not inspect.isroutine(target) and not inspect.isclass(target) and not hasattr(target, "__wrapped__"):
            target = target.__call__
            self.description = inspect.cleandoc(getattr(target, "__func__", target).__doc__ or self.description)
        if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
            raise ContractError(f"{self.name} is a generator, so calling it does no work. Return a list instead.")
        self.is_async = inspect.iscoroutinefunction(target)
        self._source = inspect.unwrap(target)
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError, NameError) as error:
            raise ContractError(
                f"The signature of {self.name} cannot be read ({error}). Wrap it in a function with named parameters."
            ) from None

        self.parameters: list[Parameter] = []
        self.injected: dict[str, type] = {}
        self.positional: dict[str, Any] = {}
        """Positional-only parameters, with their defaults."""
        for parameter in signature.parameters.values():
            if parameter.name not in self.reserved:
                self._add(parameter)
        self.reserved.update(self.injected)
        if code := getattr(self._source, "__code__", None):
            # Such as `self`, and what a partial has bound by position.
            by_name = code.co_varnames[code.co_posonlyargcount : code.co_argcount]
            self.reserved.update(set(by_name) - signature.parameters.keys())
        try:
            self.returns = self._resolve(signature.return_annotation)
        except Exception:
            self.returns = Any  # imported only for type checking: there is nothing to verify against

    def _add(self, parameter: inspect.Parameter) -> None:
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            raise ContractError(f"{self.name} takes *{name}, but a tool's arguments have names. Take a list instead.")
        try:
            annotation = self._resolve(parameter.annotation)
        except Exception as error:
            raise ContractError(
                f"The annotation of {name} in {self.name} cannot be resolved ({error}). "
                "Import or define the type before the tool, and not only under TYPE_CHECKING."
            ) from None
        if parameter.kind is parameter.POSITIONAL_ONLY:
            self.positional[name] = parameter.default
        if parameter.kind is not parameter.VAR_KEYWORD:
            if kind := _injected(annotation):
                self.injected[name] = kind
            else:
                self.parameters.append(Parameter(name, annotation, parameter.default))
        elif getattr(get_origin(annotation), "_name", None) == "Unpack":
            for key, (hint, required) in typed_dict_fields(get_args(annotation)[0]).items():
                self.parameters.append(Parameter(key, hint, NO_DEFAULT if required else ABSENT))
        else:
            self.parameters.append(Parameter(REST, dict[str, annotation], ABSENT))  # type: ignore[valid-type]

    def _resolve(self, annotation: Any) -> Any:
        if annotation is inspect.Parameter.empty:
            return Any
        if type(annotation) is type:
            return annotation
        module = sys.modules.get(getattr(self._source, "__module__", ""))
        names = getattr(self._source, "__globals__", None) or getattr(module, "__dict__", {})
        holder = SimpleNamespace(__annotations__={"hint": annotation})
        try:
            return get_type_hints(holder, names, {}, include_extras=True)["hint"]
        except NameError:
            return get_type_hints(holder, names, self._enclosing_names(), include_extras=True)["hint"]

    def _enclosing_names(self) -> dict[str, Any]:
        """A string annotation may name a local of the function that defines the tool, if that is still running."""
        code = getattr(self._source, "__code__", None)
        frame = inspect.currentframe()
        while frame and not any(constant is code for constant in frame.f_code.co_consts if constant):
            frame = frame.f_back
        return dict(frame.f_locals) if frame else {}


ABSENT: Any = object()
"""The default of a parameter that is simply left out."""


def union_members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def is_typed_dict(annotation: Any) -> bool:
    """From `typing` or `typing_extensions`."""
    return isinstance(annotation, type) and hasattr(annotation, "__required_keys__")


def typed_dict_fields(annotation: Any) -> dict[str, tuple[Any, bool]]:
    """Each key's type, and whether it is required. `__required_keys__` alone is wrong for string annotations."""
    fields = {}
    for key, hint in get_type_hints(annotation, include_extras=True).items():
        required = key in annotation.__required_keys__
        while (marker := getattr(get_origin(hint), "_name", None)) in ("Required", "NotRequired", "ReadOnly"):
            required = required if marker == "ReadOnly" else marker == "Required"
            hint = get_args(hint)[0]
        fields[key] = hint, required
    return fields


def _injected(annotation: Any) -> type | None:
    if get_origin(annotation) is Annotated:
        return _injected(get_args(annotation)[0])
    members = [member for member in union_members(annotation) if member is not NoneType]
    return next((kind for kind in (Caller, Operation) if members == [kind]), None)
