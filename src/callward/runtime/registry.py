"""Makes tools from contracts, and joins a contract to a tool that comes from a server or a framework."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from threading import RLock
from typing import TYPE_CHECKING, Any

from callward.checks.schema import ArgumentSchema, ReplySchema
from callward.contract.build import build_contract, read_keys
from callward.contract.consistency import check_fields, check_references
from callward.contract.errors import ContractError
from callward.contract.model import Contract, Effect, Schema, is_glob
from callward.contract.values import Place
from callward.engine.sending import Backend
from callward.engine.state import Engine
from callward.engine.tool import Tool

if TYPE_CHECKING:
    from callward.backends.http_clients import HttpClients

Keys = Mapping[str, Any]

_NO_CONTRACT: dict[Effect, Keys] = {
    "read": {"timeout": None},
    "idempotent": {"timeout": None, "doubt_window": 3600},
    "write": {"timeout": None, "doubt_window": 3600, "repeat": "run"},
}


@dataclass(frozen=True, slots=True)
class _Origin:
    """What a tool brings by itself, before any contract is laid over it."""

    keys: Keys
    adopted: bool = False
    backend: Backend | None = None


class Registry:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = RLock()
        self._origins: dict[str, _Origin] = {}
        self._named: dict[str, Keys] = {}
        self._globs: dict[str, Keys] = {}
        self.contracts: dict[str, Contract] = {}
        self._http: HttpClients | None = None

    def add(self, name: str, keys: Keys) -> None:
        """With `http` or `python` it is a tool. Without, it is a contract for the tools that match its name."""
        is_tool = keys.get("http") is not None or keys.get("python") is not None
        with self._lock:
            taken = self._origins if is_tool else self._globs if is_glob(name) else self._named
            if name in taken:
                raise ContractError(f"The name {name!r} is registered already. Give each tool its own name.")
            if is_tool:
                self._install(name, _Origin(keys))
                return
            read_keys(keys, Place(name))
            (self._globs if is_glob(name) else self._named)[name] = keys
            for known in [known for known in self._origins if fnmatchcase(known, name)] if is_glob(name) else [name]:
                if known in self._origins:
                    self._install(known, self._origins[known])
                elif keys.get("effect"):
                    # Calls can be checked against it until its tool comes.
                    self._publish(self._build(name, _Origin({})))

    def adopt(
        self,
        name: str,
        input_schema: Schema | None,
        output_schema: Schema | None,
        description: str,
        effect: Effect | None,
        backend: Backend | None,
    ) -> Tool:
        keys = {"input_schema": input_schema, "output_schema": output_schema, "description": description}
        with self._lock:
            if name in self._origins and not self._origins[name].adopted:
                return self._engine.tools[name]
            return self._install(name, _Origin({**keys, "effect": effect or "write"}, True, backend))

    def forget(self, name: str) -> None:
        with self._lock:
            if name in self._origins and self._origins[name].adopted:
                del self._origins[name], self.contracts[name], self._engine.tools[name]

    def unmatched(self) -> list[str]:
        with self._lock:
            globs = [glob for glob in self._globs if not any(fnmatchcase(name, glob) for name in self._origins)]
            return [name for name in self._named if name not in self._origins] + globs

    def close(self) -> None:
        if self._http:
            self._http.close()

    def _install(self, name: str, origin: _Origin) -> Tool:
        tool = self._build(name, origin)
        self._publish(tool)
        self._origins[name] = origin
        return tool

    def _publish(self, tool: Tool) -> None:
        contract, engine = tool.contract, self._engine
        # A link to a function is checked against the schema from its signature.
        linked = replace(contract, input_schema=tool.input_schema) if contract.python else contract
        check_references(linked, self.contracts)
        self.contracts[contract.name], engine.tools[contract.name] = linked, tool
        if contract.undone_by:
            engine.undone_by[contract.undone_by] = {
                **engine.undone_by.get(contract.undone_by, {}),
                contract.name: contract,
            }
        if contract.http:
            # The credential is a header's last word, as in `Bearer TOKEN`.
            credentials = (
                value.rpartition(" ")[2]
                for header, value in contract.http.headers.items()
                if not header.lower().startswith(("accept", "content-", "user-agent"))
            )
            engine.secrets = engine.secrets.union(credentials)

    def _build(self, name: str, origin: _Origin) -> Tool:
        globs = [keys for glob, keys in self._globs.items() if fnmatchcase(name, glob)]
        named = [self._named[name]] if name in self._named else []
        layers = [*globs, *named] if origin.adopted else [*globs, origin.keys, *named]
        keys = _merge(layers)
        own_schema = origin.keys.get("input_schema") if origin.keys else named[0].get("input_schema")
        tighter = [one for layer in layers if (one := layer.get("input_schema")) is not None and one is not own_schema]
        keys["input_schema"] = own_schema
        if origin.adopted:
            keys = _fill_in(keys, origin)
        contract = build_contract(name, keys)
        tool = self._with_backend(contract, origin.backend)
        if origin.adopted:
            _compile_foreign(tool, origin.keys)
        else:
            _compile(tool)
        tool.verifies = bool(tool.replies or contract.match or contract.verify)
        tool.prechecks += tuple(_Tighter(schema) for schema in tighter)
        tool.permissions = tuple(
            build_contract(name, {**keys, "allow": layer["allow"]}).allow if len(layers) > 1 else contract.allow  # type: ignore[misc]
            for layer in layers
            if layer.get("allow") is not None
        )
        # Until its tool comes, a contract's schema may list only the arguments that it tightens.
        if tool.arguments and origin.keys:
            check_fields(contract, tool.arguments.closed_to)
        return tool

    def _with_backend(self, contract: Contract, backend: Backend | None) -> Tool:
        tool = Tool(contract, backend, contract.description, contract.input_schema, contract.output_schema)
        if contract.python:
            from callward.backends.function import FunctionBackend

            tool.backend = function = FunctionBackend(contract.python, contract.input_schema, contract.output_schema)
            tool.description = contract.description or function.description
            tool.input_schema, tool.output_schema = function.input_schema, function.output_schema
            tool.prechecks = (function.precheck,) if function.precheck else ()
        elif contract.http:
            from callward.backends.http import HttpBackend
            from callward.backends.http_clients import HttpClients

            self._http = self._http or HttpClients()
            tool.backend = HttpBackend(contract.http, contract.effect != "read", self._http)
        return tool


class _Tighter:
    """A contract's schema on top of a tool's own. It need not name every argument."""

    def __init__(self, schema: Schema) -> None:
        self._schema = ArgumentSchema(
            {"additionalProperties": True, **schema} if isinstance(schema, Mapping) else schema
        )

    def __call__(self, args: dict[str, Any]) -> Any:
        return self._schema.check(args)[1]


def _merge(layers: list[Keys]) -> dict[str, Any]:
    """A later contract's key wins, but no contract takes away another's rules, facts or sensitive arguments."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if key in ("rules", "sensitive") and merged.get(key):
                merged[key] = [*merged[key], *(value or ())]
            elif key == "facts" and merged.get(key):
                merged[key] = {**merged[key], **(value or {})}
            elif value is not None or key == "timeout":
                merged[key] = value
    return merged


def _fill_in(keys: dict[str, Any], origin: _Origin) -> dict[str, Any]:
    """A contract that states the effect is a whole contract. One that does not only adds to the tool's defaults."""
    defaults = {} if "effect" in keys else dict(_NO_CONTRACT[origin.keys["effect"]])
    if keys.get("key"):
        defaults.pop("repeat", None)
    own = {"effect": origin.keys["effect"], "description": origin.keys["description"]}
    return {**own, **defaults, **keys, "input_schema": None}


def _compile(tool: Tool) -> None:
    try:
        tool.replies = None if tool.output_schema is None else ReplySchema(tool.output_schema)
    except ContractError as error:
        raise Place(tool.contract.name, ("output_schema",)).error(str(error)) from None
    try:
        tool.arguments = ArgumentSchema(tool.input_schema, tool.contract.normalize)
    except ContractError as error:
        raise Place(tool.contract.name, ("input_schema",)).error(str(error)) from None


def _compile_foreign(tool: Tool, own: Keys) -> None:
    """A schema that is not ours to mend makes its tool alone unavailable."""
    _compile(tool)
    tool.input_schema = own["input_schema"]
    if tool.output_schema is None:
        tool.output_schema = own["output_schema"]
    try:
        _compile(tool)
    except ContractError as error:
        tool.arguments, tool.flaw = None, str(error)
