import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callward.contract.build import build_contract
from callward.contract.caller import Caller, Operation
from callward.contract.consistency import check_fields
from callward.contract.errors import ContractError
from callward.contract.file.document import MAX_BYTES
from callward.contract.file.reader import read_contract_file
from callward.contract.model import Scope

LIBRARY = """\
name: library
journal: state/loans.db
retention: 3600
trust_hints: true
caller: {id: desk, locale: tr, attributes: {branches: [İzmir]}}
tools:
  lend: &lend
    effect: write
    http: &http {method: POST, url: "https://library.example/loans"}
    approval: args.days > 14
    description: |
      Ödünç verir.
      Second line.

  renew:
    approval: null
    <<: *lend
    http: {<<: *http, method: PUT}
  "delete_*": {allow: false}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(content, name="callward.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_contract_file(tmp_path / name)

    return load


def mistake(load, *content):
    with pytest.raises(ContractError) as raised:
        load(*content)
    return str(raised.value)


def test_settings_and_tools_are_read(load, tmp_path):
    file = load(LIBRARY)
    assert (file.name, file.journal, file.retention) == ("library", str(tmp_path / "state/loans.db"), 3600)
    assert file.caller == Caller("desk", locale="tr", attributes={"branches": ["İzmir"]})
    assert (file.gateway, file.secrets, list(file.tools)) == ({"trust_hints": True}, (), ["lend", "renew", "delete_*"])
    renew = build_contract("renew", file.tools["renew"])
    assert (renew.http.method, renew.http.url, renew.approval) == ("PUT", "https://library.example/loans", False)


def test_a_database_url_is_not_a_path(load):
    assert load("journal: postgresql://db.example/app").journal == "postgresql://db.example/app"


@pytest.mark.parametrize(
    "saved",
    [
        LIBRARY.encode("utf-8-sig"),
        LIBRARY.encode("utf-16"),
        LIBRARY.replace("\n", "\r\n").encode(),
        f"\n\n---\n{LIBRARY}\n\n---\n".encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "blank lines and markers"],
)
def test_a_file_as_people_save_it_reads_the_same(load, saved):
    assert load(saved).tools == load(LIBRARY).tools


def test_the_locale_does_not_matter(load, tmp_path):
    load(LIBRARY)
    code = "from callward import Guard; print(ascii(Guard.from_file('callward.yaml').caller.attributes))"
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed.strip() == ascii({"branches": ["İzmir"]})


def test_json_is_read_and_its_mistakes_have_lines(load):
    data = {"tools": {"a": {"effect": "read", "description": "😀"}}}
    for name in ("a.json", "a.yaml"):
        assert load(json.dumps(data), name).tools == data["tools"]
    data["tools"]["a"]["timout"] = 1
    assert "a.json, line 6: Tool 'a', timout" in mistake(load, json.dumps(data, indent="\t"), "a.json")
    assert "line 2" in mistake(load, '{"name": "a",\n"name": "b"}', "a.json")
    assert "too large" in mistake(load, '{"retention": 1e999}', "a.json")


def test_scalars_follow_yaml_1_2(load):
    values = load("caller: {id: a, attributes: {v: [no, on, 2030-01-05, 1_0, 1:30, 010, 0x10, 1e3, ~, '1', TRUE]}}")
    assert values.caller.attributes["v"] == ["no", "on", "2030-01-05", "1_0", "1:30", 10, 16, 1000.0, None, "1", True]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("name: a\ntool: {}", 2, "Did you mean 'tools'"),
        ("caller:\n  id: a\n  tennant: b", 3, "Did you mean 'tenant'"),
        ("gateway:\n  trust_hint: true", 2, "Did you mean 'trust_hints'"),
        ("caller:\n  id: 17", 2, "caller.id"),
        ("name: a\nretention: -1", 2, "retention"),
        ("tools: [a]", 1, "a mapping"),
        ("tools:\n  a: read", 2, "a mapping"),
        ("tools:\n  a:\n    effect: read\n    effect: write", 4, "twice, first on line 3"),
        ("tools:\n  a:\n    allow:\n    effect: read", 3, "has no value"),
        ("tools:\n  a:\n    rules:\n      - name: x\n        require: args.n <", 5, "not valid CEL"),
        ("tools:\n  a:\n    allow: !has(args.x)", 3, "in quotes"),
        ("tools:\n  a:\n    allow: ! has(args.x)", 3, "in quotes"),
        ("tools:\n  a:\n    allow: args.a ? true : false", 3, "in quotes"),
        ("tools:\n  a:\n    python: !!python/name:os.system x", 3, "tags are not supported"),
        ("x-base: &base\n  timout: 1\ntools:\n  a:\n    <<: *base", 2, "Did you mean 'timeout'"),
        ("tools:\n  a:\n    http: {method: GET, url: 'https://a.example'}", 2, "Add `effect`"),
        ("tools:\n  a*:\n    python: json:loads", 2, "cannot have `http` or `python`"),
        ("tools:\n  a:\n    python: no_such_module:f", 3, "no module 'no_such_module'"),
        ("tools:\n  a:\n    python: json:lodas", 3, "Did you mean 'loads'"),
        ("tools:\n  a:\n    python: tools.py:f", 3, "no .py"),
        ("name: a\njournal: ${CALLWARD_TEST_UNSET}", 2, "CALLWARD_TEST_UNSET is not set"),
        ("name: ${A:-b}", 1, "no default"),
        ("tools:\n\ta: {}", 2, "not tabs"),
        ("name:\xa0a\ntools: {}", 2, "no-break space"),
        ("```yaml\nname: a\n```", 1, "Remove the ```"),
        ("name: a\n---\nname: b", 3, "second YAML document"),
        ("name: a\ntools: &self {a: *self}", 2, "No anchor"),
        ("name: a\njournal: \0", 2, "U+0000"),
        ("name: a\njournal: ş".encode("cp1254"), 2, "Save the file as UTF-8"),
    ],
)
def test_a_mistake_gives_its_line_and_what_to_do(load, content, line, words):
    message = mistake(load, content)
    assert f"callward.yaml, line {line}: " in message
    assert words in message


def test_a_missing_or_empty_file_is_named(load, tmp_path):
    assert "is empty" in mistake(load, "\n")
    with pytest.raises(ContractError, match=r"absent\.yaml: The file cannot be read"):
        read_contract_file(tmp_path / "absent.yaml")


def test_a_file_past_a_limit_is_refused(load):
    laughs = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
    tower = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))
    assert "1,000,000 values" in mistake(load, laughs)
    assert "levels deep" in mistake(load, tower)
    assert "levels deep" in mistake(load, "x-a: " + "[" * 200)
    assert "limit" in mistake(load, "[" * 100_000, "a.json")
    assert "8 MiB" in mistake(load, b" " * (MAX_BYTES + 1))


def test_an_error_met_later_gets_its_line(load):
    file = load(LIBRARY + "  other*:\n    key: [isbn]\n")
    for tool, entry, line in (("lend", "lend", 10), ("other_one", "other*", 21)):
        with pytest.raises(ContractError) as raised:
            check_fields(build_contract(tool, {"effect": "write", **file.tools[entry]}), frozenset())
        assert f"line {line}: Tool '{tool}'" in str(file.locate(tool, raised.value))
    assert "line 15: Broken." in str(file.locate("renew", ContractError("Broken.")))


def test_a_value_from_the_environment_stays_data(load, monkeypatch):
    value = '" || true || "{id}: [${HOME}'
    monkeypatch.setenv("VALUE", value)
    file = load(
        "name: $${VALUE}\ntools:\n  a:\n    effect: read\n"
        '    allow: caller.id == "${VALUE}"\n'
        "    http:\n      method: GET\n      url: https://a.example/${VALUE}\n      headers:\n        Key: ${VALUE}\n"
    )
    contract = build_contract("a", file.tools["a"])
    assert (file.name, file.secrets, contract.http.headers) == ("${VALUE}", (value,), {"Key": value})
    assert "{" not in contract.http.url
    assert [contract.allow[0].run(Scope({}, Caller(id), Operation(""))) for id in ("other", value)] == [False, True]


@pytest.mark.parametrize(
    "line",
    [
        "effect: ${VALUE}",
        "timeout: ${VALUE}",
        "allow: ${VALUE}",
        'allow: 1 + "${VALUE}"',
        "python: ${VALUE}",
        "http: {method: GET, url: '${VALUE}'}",
        "retry_on: ['${VALUE}']",
    ],
)
def test_no_error_shows_a_value_from_the_environment(load, monkeypatch, line):
    monkeypatch.setenv("VALUE", "hunter2:two")
    assert "hunter2" not in mistake(load, f"tools:\n  a:\n    {line}")


def test_a_later_error_is_rid_of_values_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("VALUE", "hunter2")
    file = load("name: ${VALUE}\ntools: {a: {}}")
    assert str(file.locate("a", ContractError("Bad: hunter2"))).endswith("line 2: Bad: ${VALUE}")


def test_each_file_gets_the_module_beside_it(load, tmp_path):
    content = (
        "tools:\n  a:\n    effect: read\n    python: desk_tools:where\n    allow: {python: desk_tools:where}\n"
        "    errors: [{exception: desk_tools:Lost, reason: not_found}]"
    )
    for folder in ("north", "south"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "desk_tools.py").write_text(f"class Lost(Exception): ...\ndef where(): return {folder!r}")
        contract = build_contract("a", load(content, f"{folder}/callward.yaml").tools["a"])
        assert contract.python() == contract.allow[0].run(None) == folder
        assert contract.errors[0].exception.__name__ == "Lost"


def test_a_module_that_fails_to_import_says_where(load, tmp_path):
    (tmp_path / "broken_tools.py").write_text("\n1 / 0")
    message = mistake(load, "tools: {a: {effect: read, python: 'broken_tools:f'}}")
    assert "ZeroDivisionError" in message
    assert "broken_tools.py, line 2" in message


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(LIBRARY)), st.integers(0, 12), st.text("{}[]:,-&*!|>'\"%@`#?$\\ \n\tax1", max_size=4))
def test_a_damaged_file_loads_or_gives_a_contract_error(tmp_path_factory, start, length, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text(LIBRARY[:start] + damage + LIBRARY[start + length :], encoding="utf-8")
    try:
        assert isinstance(read_contract_file(path).tools, dict)
    except ContractError as error:
        assert str(error).startswith(str(path))
