import dataclasses
import json
from pathlib import Path
from typing import get_args

import jsonschema_rs
import pytest

from callward.contract.build import NORMALIZERS, build_contract
from callward.contract.caller import Caller
from callward.contract.endpoint import METHODS
from callward.contract.errors import ContractError
from callward.contract.file.reader import SCHEMA_PATH
from callward.contract.keys import ContractKeys, Rule
from callward.contract.model import Contract, Effect, ErrorPattern, HttpEndpoint, ToolFallback
from callward.outcome.terms import FAILURES

SCHEMA = json.loads(SCHEMA_PATH.read_bytes())
PARTS = SCHEMA["$defs"]
TOOL = PARTS["tool"]["properties"]


def field_names(kind):
    return {field.name for field in dataclasses.fields(kind)}


def test_the_schema_and_the_code_have_the_same_keys():
    assert TOOL.keys() == ContractKeys.__annotations__.keys() == field_names(Contract) - {"name", "manual"}
    assert SCHEMA["properties"]["caller"]["properties"].keys() == field_names(Caller)
    for part, kind in {
        "rule": Rule,
        "http": HttpEndpoint,
        "pattern": ErrorPattern,
        "tool_fallback": ToolFallback,
    }.items():
        assert PARTS[part]["properties"].keys() == field_names(kind)


def test_the_schema_and_the_code_have_the_same_choices():
    assert set(PARTS["reason"]["enum"]) == FAILURES
    assert TOOL["effect"]["enum"] == [*get_args(Effect), None]
    assert tuple(TOOL["normalize"]["items"]["enum"]) == NORMALIZERS
    assert tuple(PARTS["http"]["properties"]["method"]["enum"]) == METHODS


def test_the_stated_defaults_are_the_real_ones():
    defaults = {key: part["default"] for key, part in TOOL.items() if "default" in part}
    assert build_contract("t", {"effect": "write", **defaults}) == Contract(name="t", effect="write")


def test_every_key_is_described():
    for part in (SCHEMA, *PARTS.values()):
        assert [key for key, value in part.get("properties", {}).items() if "description" not in value] == []


@pytest.mark.parametrize("key", sorted(TOOL.keys() - {"effect", "python", "key_window", "undone_by"}))
def test_the_schema_and_the_loader_accept_the_same_kinds_of_value(key):
    validator = jsonschema_rs.validator_for(SCHEMA, offline=True)
    status = {"tool": "probe", "args": {"id": "operation.id", "n": 1}, "applied": "true", "never": "false"}
    for value in (None, True, 0, 100, 100.5, "true", [], ["true"], [1], {}, [{"manual": "x"}], status):
        keys = {"effect": "write", key: value}
        try:
            loads = bool(build_contract("t", keys))
        except ContractError:
            loads = False
        assert validator.is_valid({"tools": {"t": keys}}) == loads, value


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "contracts.md").read_text(encoding="utf-8")
    assert [key for key in {*TOOL, *SCHEMA["properties"]} - {"$schema"} if f"| `{key}` |" not in manual] == []
