"""Reads a tool's signature: which parameters the model fills, which we inject, and which are already bound."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args, get_origin, get_type_hints

from callward.contract.annotations import injected, resolve, unbound, unresolved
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
        target, self.reserved = unbound(function)
        """Names that the model must never fill, even through `**kwargs`."""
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
            self.returns = resolve(signature.return_annotation, self._source)
        except Exception:
            self.returns = Any  # imported only for type checking: there is nothing to verify against

    def _add(self, parameter: inspect.Parameter) -> None:
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            raise ContractError(f"{self.name} takes *{name}, but a tool's arguments have names. Take a list instead.")
        try:
            annotation = resolve(parameter.annotation, self._source)
        except Exception as error:
            raise ContractError(f"The annotation of {name} in {self.name} {unresolved(error)}") from None
        if parameter.kind is parameter.POSITIONAL_ONLY:
            self.positional[name] = parameter.default
        if parameter.kind is not parameter.VAR_KEYWORD:
            if kind := injected(annotation):
                self.injected[name] = kind
            else:
                self.parameters.append(Parameter(name, annotation, parameter.default))
        elif getattr(get_origin(annotation), "_name", None) == "Unpack":
            for key, (hint, required) in typed_dict_fields(get_args(annotation)[0]).items():
                self.parameters.append(Parameter(key, hint, NO_DEFAULT if required else ABSENT))
        else:
            self.parameters.append(Parameter(REST, dict[str, annotation], ABSENT))  # type: ignore[valid-type]


ABSENT: Any = object()
"""The default of a parameter that is simply left out."""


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
