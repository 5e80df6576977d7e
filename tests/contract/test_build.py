import dataclasses
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callward import Rule
from callward.contract.build import build_contract
from callward.contract.errors import ContractError
from callward.contract.keys import ContractKeys
from callward.contract.model import CacheFallback, ErrorPattern, ToolFallback

GET = {"method": "GET", "url": "https://shop.example/orders/{order_id}"}
POST = {"method": "POST", "url": "https://shop.example/orders"}


def write(**keys):
    return build_contract("pay", {"effect": "write", **keys})


def test_only_the_effect_is_needed():
    contract = write()
    assert (contract.timeout, contract.attempts, contract.repeat, contract.rules) == (30, 3, "ask", ())


def test_none_means_the_default_but_for_the_timeout():
    keys = dict.fromkeys(ContractKeys.__annotations__.keys() - {"effect"})
    assert write(**keys) == dataclasses.replace(write(), timeout=None)


def test_a_rule_has_four_forms_and_an_expression_is_never_its_name():
    def in_stock(args):
        return True

    rules = write(
        rules=[
            in_stock,
            "args.n < 5",
            Rule(lambda n: True, field="n", fixable=True),
            {"require": in_stock, "name": "stock", "message": {"en": "No.", "tr": "Yok."}},
        ]
    ).rules
    assert [(rule.name, rule.field, rule.fixable) for rule in rules] == [
        ("in_stock", None, False),
        ("rule_2", "n", False),
        ("rule_3", "n", True),
        ("stock", None, False),
    ]
    assert rules[3].message == {"en": "No.", "tr": "Yok."}


def test_errors_are_a_mapping_or_a_list_of_patterns():
    assert write(errors={KeyError: "not_found", "Declined": "business_rule"}).errors == (
        ErrorPattern("not_found", exception=KeyError),
        ErrorPattern("business_rule", contains="Declined"),
    )
    assert write(errors=[{"status": 500, "contains": "over", "reason": "invalid"}]).errors == (
        ErrorPattern("invalid", status=500, contains="over"),
    )


def test_match_may_list_shared_names():
    assert write(match=["id", "amount"]).match == {"id": "id", "amount": "amount"}


def test_the_manual_text_is_set_apart_from_the_sources():
    contract = write(effect="read", fallback=[{"tool": "replica"}, {"cache": 60}, {"manual": "Call us."}])
    assert (contract.fallback, contract.manual) == ((ToolFallback("replica"), CacheFallback(60)), "Call us.")
    assert write(fallback=[{"manual": "Call us."}]).manual == "Call us."


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"effect": None}, "Add `effect`"),
        ({"effect": "wirte"}, "Did you mean 'write'"),
        ({"timout": 3}, "timout: This key is not known. Did you mean 'timeout'"),
        ({"timeout": "3"}, "timeout: This must be a number of seconds"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": float("nan")}, "above 0"),
        ({"attempts": True}, "whole number"),
        ({"attempts": 1.5}, "whole number"),
        ({"internal": "no"}, "true or false"),
        ({"key": "order_id"}, "a list, even for a single item"),
        ({"rules": "args.n < 5"}, "a list"),
        ({"rules": [None]}, "rules[0]: This must be a CEL expression or a function"),
        ({"rules": [{"requires": "true"}]}, "Did you mean 'require'"),
        ({"normalize": ["numeric_string"]}, "Did you mean 'numeric_strings'"),
        ({"retry_on": ["permission"]}, "'permission' is not known"),
        ({"input_schema": dict}, "a JSON Schema"),
        ({"errors": {404: "not_found"}}, "status: 404"),
        ({"errors": {int: "invalid"}}, "an exception class"),
        ({"errors": [{"reason": "invalid"}]}, "every error"),
        ({"facts": {"stock": "get_stock"}}, "{tool: ..., args: ...} or a function"),
        ({"facts": {"args": {"tool": "x"}}}, "Name a fact"),
        ({"status": {"tool": "probe"}}, "Add the key 'applied'"),
        ({"fallback": [{"tool": "other"}]}, "Only a read may fall back"),
        ({"effect": "idempotent", "fallback": [{"cache": 5}]}, "Only a read may fall back"),
        ({"effect": "read", "fallback": [{"manual": "x"}, {"cache": 5}]}, "Move `manual` to the end"),
        ({"effect": "read", "fallback": [{"tool": "x", "cache": 5}]}, "its own entry"),
        ({"effect": "read", "key": ["id"]}, "key: This key is for writes"),
        ({"effect": "read", "status": lambda: None}, "status: This key is for writes"),
        ({"effect": "idempotent", "key": ["id"]}, "always runs"),
        ({"undone_by": "cancel"}, "Add `key`"),
        ({"idempotency_window": 60}, "60 s is shorter than the attempts, which may take 90 s"),
        ({"http": POST, "python": print}, "Remove one of them"),
        ({"http": {"url": POST["url"]}}, "Add the key 'method'"),
        ({"http": POST | {"url": "shop.example/x"}}, "a whole URL"),
        ({"http": POST | {"url": "https://shop.example:x/"}}, "a whole URL"),
        ({"http": POST | {"url": "https://{name}.com/x"}}, "cannot choose the host"),
        ({"http": POST | {"url": "https://{host}/x"}}, "cannot choose the host"),
        ({"http": POST | {"url": "https://shop.example{path}"}}, "cannot choose the host"),
        ({"http": POST | {"url": "https://shop.example/{id"}}, "brace"),
        ({"http": POST | {"headers": {"X": "a\r\nY: b"}}}, "on one line"),
        ({"http": POST | {"headers": {"key": "1"}, "operation_header": "Key"}}, "Remove it from `headers`"),
        ({"http": GET, "input_schema": {"properties": {"orderid": {}}}}, "no argument 'order_id'. Did you mean"),
    ],
)
def test_a_mistake_is_named_with_what_to_do(keys, words):
    with pytest.raises(ContractError) as raised:
        write(**keys)
    assert str(raised.value).startswith("Tool 'pay'")
    assert words in str(raised.value)


def test_an_argument_may_choose_a_subdomain():
    assert write(http=POST | {"url": "https://{region}.shop.example/"}).http.url == "https://{region}.shop.example/"


def test_a_window_that_holds_the_attempts_is_accepted():
    assert write(idempotency_window=60, timeout=20).idempotency_window == 60
    assert write(idempotency_window=60, deadline=50).idempotency_window == 60


_WORDS = st.sampled_from(
    [
        "tool",
        "args",
        "require",
        "applied",
        "cache",
        "manual",
        "reason",
        "status",
        "method",
        "url",
        "GET",
        "args.a",
        "true",
    ]
)
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(ContractKeys.__annotations__)), _ANYTHING)
def test_any_value_gives_a_contract_or_an_error_at_its_key(key, value):
    try:
        assert write(**{key: value}).name == "pay"
    except ContractError as error:
        assert error.path[:1] == (key,) or key == "effect"


def test_a_plain_contract_imports_nothing_heavy():
    code = (
        "import sys; from callward.contract.build import build_contract;"
        "build_contract('t', {'effect': 'write', 'rules': [lambda n: n < 5]});"
        "print({'cel_expr_python', 'ruamel', 'pydantic', 'difflib'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
