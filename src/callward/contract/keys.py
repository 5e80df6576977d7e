"""The keys of a contract. Code and files use the same names."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, TypedDict

from callward.contract.model import Effect, Schema
from callward.outcome.terms import Text

Check: TypeAlias = Callable[..., Any] | str
"""A function whose parameters are filled by name, or a CEL expression."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A business rule. A call passes only if `require` gives True."""

    require: Check
    _: KW_ONLY
    name: str | None = None
    field: str | None = None
    """The argument that a refusal blames."""
    message: Text | None = None
    fixable: bool = False
    """The field is the model's to fix, so changing it does not alter the user's request."""


class ContractKeys(TypedDict, total=False):
    """Every key of a contract. `effect` has no default."""

    effect: Effect
    description: str
    internal: bool
    http: Mapping[str, Any]
    python: Callable[..., Any]

    input_schema: Schema | None
    normalize: Collection[Literal["numeric_strings", "json_strings", "drop_nulls"]]
    allow: Check | bool | None
    facts: Mapping[str, Callable[..., Any] | Mapping[str, Any]]
    rules: Sequence[Check | Rule | Mapping[str, Any]]
    approval: Check | bool
    approval_window: float

    timeout: float | None
    attempts: int
    deadline: float | None
    retry_on: Collection[str]
    errors: Mapping[Any, str] | Sequence[Mapping[str, Any]]

    output_schema: Schema | None
    match: Mapping[str, str] | Sequence[str]
    verify: Check | None
    fallback: Sequence[Mapping[str, Any]]

    status: Callable[..., Any] | Mapping[str, Any] | None
    idempotency_window: float | None
    doubt_window: float | None
    repeat: Literal["ask", "run"]
    key: Sequence[str]
    key_window: float | None
    undone_by: str | None
    sensitive: Collection[str]
