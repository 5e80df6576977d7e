import json
import subprocess
import sys

import jsonschema_rs
import pytest
from typer.testing import CliRunner

from callward.cli import app

POST = {"method": "POST", "url": "https://shop.example/orders"}
GUARDED = {
    "effect": "write",
    "http": POST | {"operation_header": "Idempotency-Key"},
    "input_schema": {"properties": {"cart": {"type": "string"}}},
    "allow": "caller.id == 'desk'",
    "match": ["cart"],
    "key": ["cart"],
    "idempotency_window": 86400,
}
PROBE = {"effect": "read", "internal": True, "http": {"method": "GET", "url": "https://shop.example/{id}"}}


@pytest.fixture
def lint(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLWARD_JOURNAL", str(tmp_path / "journal.db"))

    def lint(tools, *options, name="shop"):
        (tmp_path / "tools.json").write_text(
            json.dumps({"tools": tools, "name": name} if name else {"tools": tools}, indent=1)
        )
        return CliRunner().invoke(app, ["lint", str(tmp_path / "tools.json"), *options])

    return lint


def findings(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def status(id):
    return {"idempotency_window": None, "status": {"tool": "probe", "args": {"id": id}, "applied": "reply.done"}}


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({}, []),
        ({"allow": None}, ["no_permission"]),
        ({"allow": None, "approval": True}, []),
        ({"match": None}, ["no_reply_check"]),
        ({"key": None}, ["no_key"]),
        ({"idempotency_window": None}, ["no_status_check"]),
        ({"input_schema": None}, ["no_input_schema"]),
        ({"timeout": None}, ["no_timeout"]),
        ({"http": POST}, ["id_not_sent"]),
        ({"http": POST, **status("operation.id")}, ["id_not_sent"]),
        ({"http": POST, **status("args.cart")}, []),
        ({"effect": "idempotent", "key": None, "idempotency_window": None}, []),
    ],
)
def test_each_gap_in_a_write_is_a_warning(lint, change, codes):
    result = lint({"order": GUARDED | change, "probe": PROBE}, "--json")
    assert (result.exit_code, [finding["code"] for finding in findings(result)]) == (0, codes)


def no_key_message(lint, properties, **contract):
    change = {"key": None, "match": None, "input_schema": {"properties": properties}, **contract}
    (message,) = [
        one["message"] for one in findings(lint({"a": GUARDED | change}, "--json")) if one["code"] == "no_key"
    ]
    return message


def test_a_write_with_no_subject_or_key_shows_the_subject_that_is_inferred(lint):
    items = {"type": "array", "items": {"properties": {"sku": {}, "qty": {}, "parts": {"$ref": "#/properties/items"}}}}
    properties = {"order_id": {}, "items": items, "tin": {}, "notify_user": {"type": "boolean"}, "request_id": {}}
    assert "inferred as `order_id`, `items.sku`. Values may add `tin`." in no_key_message(lint, properties)
    assert "No argument's name marks a subject." in no_key_message(lint, {"amount": {}, "note": {}})
    assert "subject" not in no_key_message(lint, properties, subject=["tin"])


def test_a_read_that_deletes_and_a_tool_with_no_effect_are_warnings(lint):
    deletes = PROBE | {"http": PROBE["http"] | {"method": "DELETE"}}
    result = lint({"a": deletes, "b": {"timeout": 5}, "c*": {"timeout": 5}, "d": {"internal": True}}, "--json")
    assert [(one["tool"], one["code"]) for one in findings(result)] == [("a", "read_changes_data"), ("b", "no_effect")]


def test_an_argument_that_only_a_server_could_supply_is_a_warning(lint):
    contract = {"effect": "read", "input_schema": {"properties": {"n": {}}}, "rules": ["args.m > 0"]}
    result = lint({"a": contract}, "--json")
    assert (result.exit_code, [one["code"] for one in findings(result)]) == (0, ["unlisted_argument"])


def test_a_tool_that_is_named_and_not_there_is_an_error(lint):
    order = GUARDED | status("operation.id")
    result = lint({"order": order, "probes": PROBE})
    assert result.exit_code == 2
    assert (
        "tools.json:3: order\n  error missing_tool: There is no tool 'probe'. Did you mean 'probes'?" in result.stdout
    )
    assert lint({"order": order, "probe": {"effect": "read"}}).exit_code == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"key": ["carts"]}, "Did you mean 'cart'"),
        ({"output_schema": {"type": "objet"}}, "output_schema"),
        ({"facts": {"f": {"tool": "order"}}}, "cycle"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(lint, change, words):
    result = lint({"order": GUARDED | change}, "--json")
    (finding,) = findings(result)
    assert (result.exit_code, finding["level"], finding["tool"]) == (2, "error", "order")
    assert finding["line"] > 3
    assert words in finding["message"]


def test_a_file_that_cannot_load_gives_a_message_and_no_trace(tmp_path):
    (tmp_path / "a.yaml").write_text("tool: {}")
    command = [sys.executable, "-m", "callward", "lint", "a.yaml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == "callward: a.yaml, line 1: tool: This key is not known. Did you mean 'tools'?\n"


def test_a_tools_name_stays_text_and_no_journal_is_made(lint, tmp_path):
    assert "\x1b" not in lint({"a\x1bc": GUARDED | {"key": None}}).stdout
    assert not (tmp_path / "journal.db").exists()


def test_the_printed_schema_judges_contract_files():
    validator = jsonschema_rs.validator_for(json.loads(CliRunner().invoke(app, ["schema"]).stdout), offline=True)
    assert validator.is_valid({"tools": {"order": GUARDED}})
    assert not validator.is_valid({"tools": {"order": GUARDED | {"timout": 1}}})


def test_a_file_that_writes_is_told_that_it_needs_a_name_to_be_moved(lint):
    assert [one["code"] for one in findings(lint({"order": GUARDED}, "--json", name=None))] == ["no_name"]
    assert "no_name: Only a file with a `name` can be moved" in lint({"order": GUARDED}, name=None).stdout
    assert findings(lint({"probe": PROBE}, "--json", name=None)) == []
