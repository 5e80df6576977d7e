"""The part of a signature that needs pydantic: its schemas, and building typed arguments from JSON."""

import re
import sys
import typing
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal, NotRequired, Union, get_args, get_origin

import typing_extensions
from pydantic import AfterValidator, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaError, to_json

from callward.backends.function.json_types import SCALARS, needs_no_building
from callward.backends.function.signature import ABSENT, NO_DEFAULT, REST, Parameter, typed_dict_fields
from callward.checks.paths import field_name
from callward.checks.schema.explain import MAX_PROBLEMS
from callward.contract.annotations import union_members
from callward.contract.caller import Caller, Operation
from callward.contract.errors import ContractError
from callward.outcome.plain import to_plain, to_plain_with
from callward.outcome.terms import Problem

JsonSchema = dict[str, Any]

_UNBUILDABLE = (PydanticUserError, SchemaError, re.error, TypeError, NameError)
_DAY = r"\d{4}-\d{2}-\d{2}"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"


class TypedParameters:
    def __init__(self, tool: str, parameters: list[Parameter], *, derive: bool) -> None:
        """With `derive`, the tool's schema is `self.schema`, and what that enforces is not checked again."""
        self.schema: JsonSchema = {}
        try:
            model = _model(parameters)
            if derive:
                self.schema = model.model_json_schema(schema_generator=_Generator)
        except _UNBUILDABLE as error:
            cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
            culprit = next((one.name for one in parameters if not _has_schema(one)), "a parameter")
            raise ContractError(
                f"The type of {culprit} in {tool} cannot be built from JSON ({cause}). "
                "Use a JSON type, a dataclass or a pydantic model. Bind your own objects with functools.partial, "
                "or pass them as context=."
            ) from None
        for node in _nodes(model.__pydantic_core_schema__):
            _refuse_unfit(tool, node)
        fields: dict[str, FieldInfo] = dict(
            zip((one.name for one in parameters), model.model_fields.values(), strict=True)
        )
        self.keys = {name: _key(tool, name, field) for name, field in fields.items()}
        """Each parameter's name among the arguments."""
        self.required = {self.keys[name] for name, field in fields.items() if field.is_required()}
        self.defaults: dict[str, Callable[[], Any]] = {
            one.name: partial(fields[one.name].get_default, call_default_factory=True, validated_data={})
            for one in parameters
            if not fields[one.name].is_required() and (one.default is NO_DEFAULT or isinstance(one.default, FieldInfo))
        }
        """The defaults that only a `Field` knows."""

        built = [one for one in parameters if not (derive and needs_no_building(_with_field(one)))]
        self._built = [(one.name, self.keys[one.name], f"p{index}") for index, one in enumerate(built)]
        self.builds = bool(built)
        if built:
            model = model if len(built) == len(parameters) else _model(built)
            self._validate = model.model_validate_json

    def build(self, args: dict[str, Any]) -> None:
        """Replaces JSON with typed values, under their parameters' names. Raises whatever a validator raises."""
        given = {key: args.pop(key) for _, key, _ in self._built if key in args}
        # Not strict: the schema has already refused wrong types, and strict mode breaks models' "before" validators.
        values = self._validate(to_json(given)).__dict__
        for name, key, field in self._built:
            if key in given:
                args[name] = values[field]


def problems(error: Exception, args: dict[str, Any]) -> tuple[Problem, ...]:
    """A validator's message may quote the value, so only the place and the kind of error are kept."""
    if not isinstance(error, ValidationError):
        return (Problem(None, "validator"),)
    found: dict[str | None, Problem] = {}
    details = error.errors(include_url=False, include_input=False, include_context=False)
    # The members of a union that were not meant complain too, of the value's shape.
    pointed = [one for one in details if not one["type"].endswith(("missing", "_type", "literal_error"))]
    for detail in pointed or details:
        steps = [step for step in detail["loc"] if step != REST]
        path: list[str | int] = []
        value: Any = args
        for step in steps:  # some steps name a member of a union, and not a place
            if step in (value if type(value) is dict else range(len(value)) if type(value) is list else ()):
                path.append(step)
                value = value[step]
        missing = detail["type"] == "missing"
        field = field_name((*path, steps[-1]) if missing else tuple(path))
        found.setdefault(field, Problem(field, "required" if missing else "validator"))
        if len(found) == MAX_PROBLEMS:
            break
    return tuple(found.values())


def reply_form(annotation: Any) -> tuple[JsonSchema, Callable[[Any], Any]]:
    """A return annotation's schema, and how to make JSON data that fits it."""
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(_portable(annotation))
        schema = adapter.json_schema(mode="serialization", schema_generator=_Generator)
    except _UNBUILDABLE:
        return {}, to_plain
    # A model knows its own aliases and serializers, but a dataclass or an `Annotated` value does not.
    is_custom = any("serialization" in node or "serialization_alias" in node for node in _nodes(adapter.core_schema))
    if is_custom and not needs_no_building(annotation):
        return schema, partial(to_plain_with, adapter.serializer)
    return schema, to_plain


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def float_schema(self, schema: Any) -> JsonSchema:
        number = super().float_schema(schema)
        is_free = number == {"type": "number"} and schema.get("allow_inf_nan", True)
        if self.mode == "serialization" and is_free:
            return {"anyOf": [number, {"enum": ["NaN", "Infinity", "-Infinity"]}]}  # as `to_plain` gives them
        return number

    def literal_schema(self, schema: Any) -> JsonSchema:
        """More providers read `enum` than `const`."""
        choices = super().literal_schema(schema)
        if "const" in choices:
            choices["enum"] = [choices.pop("const")]
        return choices

    def decimal_schema(self, schema: Any) -> JsonSchema:
        """Before 2.14, pydantic adds a pattern that refuses true decimals, such as `1E+3`."""
        decimal = super().decimal_schema(schema)
        for option in decimal.get("anyOf", [decimal]):
            option.pop("pattern", None)
        return decimal

    def encode_default(self, dft: Any) -> Any:
        return to_plain(dft if type(dft) is float else super().encode_default(dft))

    def datetime_schema(self, schema: Any) -> JsonSchema:
        """The format `date-time` demands the zone that a naive type forbids."""
        if self.mode == "validation" and schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": f"^{_DAY}T{_TIME}$"}
        return super().datetime_schema(schema)

    def time_schema(self, schema: Any) -> JsonSchema:
        """The format `time` demands a zone, which a time of day seldom has."""
        if self.mode == "validation":
            return {"type": "string", "pattern": rf"^{_TIME}(Z|[+-]\d{{2}}:\d{{2}})?$"}
        return super().time_schema(schema)

    def field_is_present(self, field: Any) -> bool:
        """A dataclass would ignore a value for a field that it does not take."""
        return super().field_is_present(field) and (self.mode != "validation" or field.get("init", True))

    def model_schema(self, schema: Any) -> JsonSchema:
        return self._closed(super().model_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> JsonSchema:
        return self._closed(super().dataclass_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchema:
        return self._closed(super().typed_dict_schema(schema), schema)

    def _closed(self, record: JsonSchema, schema: Any) -> JsonSchema:
        """By default pydantic drops an invented field, such as `dry_run`, and the tool would run without it."""
        chosen = schema.get("config", {}).get("extra_fields_behavior")
        if self.mode == "validation" and "properties" in record and not chosen:
            record.setdefault("additionalProperties", False)
        return record


def _model(parameters: list[Parameter]) -> Any:
    """Fields are numbered, since a parameter may be called `_id`, `schema` or `model_config`."""
    fields: dict[str, Any] = {}
    for index, one in enumerate(parameters):
        annotation = _portable(one.annotation)
        inner, *notes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
        default: Any = Field(default_factory=dict) if one.default is ABSENT else one.default
        if isinstance(default, FieldInfo):
            notes, default = [*notes, default], NO_DEFAULT
        named = Annotated[inner, Field(validation_alias=one.name), *notes]  # type: ignore[valid-type]
        fields[f"p{index}"] = named if default is NO_DEFAULT else (named, default)
    try:
        model = create_model("Arguments", **fields)
    except SchemaError:  # pydantic's default engine has no lookaround
        model = create_model("Arguments", __config__=ConfigDict(regex_engine="python-re"), **fields)
    model.model_rebuild()  # raises if a model inside is not fully defined
    return model


def _has_schema(parameter: Parameter) -> bool:
    try:
        _model([parameter]).model_json_schema(schema_generator=_Generator)
    except _UNBUILDABLE:
        return False
    return True


def _key(tool: str, name: str, field: FieldInfo) -> str:
    if not isinstance(field.validation_alias, str):
        raise ContractError(f"The parameter {name} of {tool} has an alias that is not one name. Give it just one.")
    return field.validation_alias


def _with_field(parameter: Parameter) -> Any:
    is_field = isinstance(parameter.default, FieldInfo)
    return Annotated[parameter.annotation, parameter.default] if is_field else parameter.annotation


def _portable(annotation: Any, entered: tuple[Any, ...] = ()) -> Any:
    """The same type, in a spelling that pydantic can build from JSON."""
    if annotation in entered:
        return annotation
    if get_origin(annotation) is Literal:
        return _by_value(annotation)
    if sys.version_info < (3, 12) and typing.is_typeddict(annotation):  # there it takes only typing_extensions' kind
        fields = {}
        for key, (hint, required) in typed_dict_fields(annotation).items():
            hint = _portable(hint, (*entered, annotation))
            fields[key] = hint if required else NotRequired[hint]
        return typing_extensions.TypedDict(annotation.__name__, fields)  # type: ignore[operator]
    args = get_args(annotation)
    copies = tuple(_portable(arg, entered) for arg in args)
    if all(copy is arg for copy, arg in zip(copies, args, strict=True)):
        return annotation
    origin: Any = Union if len(union_members(annotation)) > 1 else get_origin(annotation)
    return origin[copies]


def _by_value(literal: Any) -> Any:
    """pydantic publishes `Literal[Colour.RED]` as the member's value, yet takes only the member itself."""
    choices = get_args(literal)
    values = tuple(one.value if isinstance(one, Enum) else one for one in choices)
    if values == choices or not all(type(value) in SCALARS for value in values):
        return literal
    return Annotated[Literal[values], AfterValidator(dict(zip(values, choices, strict=True)).get)]


def _refuse_unfit(tool: str, node: dict[str, Any]) -> None:
    if node["type"] == "dataclass" and issubclass(node["cls"], Caller | Operation):
        raise ContractError(
            f"A parameter of {tool} would let the model make up a Caller or an Operation. "
            "Annotate it as exactly Caller or Operation, and it is injected."
        )
    for choice in node["expected"] if node["type"] == "literal" else ():
        if isinstance(choice, Enum) and choice != choice.value:
            raise ContractError(
                f"A parameter of {tool} holds Literal[{choice}], which pydantic cannot build from JSON. "
                f"Make {type(choice).__name__} a StrEnum or an IntEnum."
            )


def _nodes(core: Any) -> Iterator[dict[str, Any]]:
    """Each part of one of pydantic's core schemas."""
    if isinstance(core, dict):
        is_node = isinstance(core.get("type"), str)
        if is_node:
            yield core
        for key, child in core.items():
            if not is_node or key not in ("metadata", "default", "serialization"):
                yield from _nodes(child)
    elif isinstance(core, list | tuple):
        for child in core:
            yield from _nodes(child)
