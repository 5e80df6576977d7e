"""The schema stage on the JSON Schema Test Suite and on real tools' schemas."""

import json
from collections import Counter

import pytest

from callward.checks.parse import parse_arguments
from callward.checks.schema.validate import ArgumentSchema, ReplySchema
from callward.contract.errors import ContractError
from tests.support.public_data import public_data


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def suite(draft):
    for path in sorted(public_data(f"json-schema-test-suite/tests/{draft}").glob("*.json")):
        for group in json.loads(path.read_bytes()):
            schema = group["schema"]
            if draft == "draft7" and isinstance(schema, dict):
                schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
            yield path.stem, schema, group["tests"]


@pytest.mark.parametrize(
    ("draft", "agreed", "remote"),
    [("draft2020-12", 1250, {"refRemote": 31, "dynamicRef": 13, "vocabulary": 5}), ("draft7", 904, {"refRemote": 23})],
)
def test_every_required_case_agrees_unless_it_needs_a_remote_schema(draft, agreed, remote):
    count, unusable = 0, Counter()
    for file, schema, cases in suite(draft):
        try:
            compiled = ReplySchema(schema)
        except ContractError:
            unusable[file] += len(cases)
            continue
        for case in cases:
            assert (compiled.problem(case["data"]) is None) == case["valid"], (file, case["description"])
            count += 1
    assert (count, unusable) == (agreed, remote)


@pytest.mark.parametrize(("draft", "stricter"), [("draft2020-12", 4), ("draft7", 4)])
def test_arguments_differ_from_the_suite_only_by_the_unnamed_argument_rule(draft, stricter):
    rules = []
    for _, schema, cases in suite(draft):
        try:
            compiled = ArgumentSchema(schema)
        except ContractError:
            continue
        for case in (case for case in cases if isinstance(case["data"], dict)):
            problems = compiled.check(case["data"])[1]
            assert problems or case["valid"], case["description"]
            if problems and case["valid"]:
                rules.append({problem.rule for problem in problems})
    assert rules == [{"additionalProperties"}] * stricter


@pytest.mark.parametrize(("domain", "count"), [("airline", 1164), ("retail", 932)])
def test_recorded_calls_pass_their_own_schemas(domain, count):
    folder = public_data(f"tau-bench/{domain}")
    tools = [tool["function"] for tool in json.loads((folder / "tools.json").read_bytes())]
    schemas = {tool["name"]: ArgumentSchema(tool["parameters"]) for tool in tools}
    results = [schemas[row["name"]].check(parse_arguments(row["arguments"]))[1] for row in rows(folder / "calls.jsonl")]
    assert results == [()] * count


def test_githubs_schemas_compile_and_name_what_is_wrong():
    for tool in rows(public_data("github-mcp-tools/tools.jsonl")):
        schema = ArgumentSchema(tool["inputSchema"])
        missing = {problem.field for problem in schema.check({})[1]}
        assert missing >= set(tool["inputSchema"].get("required", ())), tool["name"]
        for name, part in tool["inputSchema"].get("properties", {}).items():
            if part.get("type") == "string":
                assert (name, "type") in [problem[:2] for problem in schema.check({name: {}})[1]], tool["name"]
