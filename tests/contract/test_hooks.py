import asyncio
import functools
from collections import OrderedDict
from typing import Any, Optional

import pytest

from callward import Guard
from callward.contract.build import build_contract
from callward.contract.caller import Caller, Operation
from callward.contract.consistency import check_fields
from callward.contract.errors import ContractError
from callward.contract.model import Scope

CALLER, OPERATION = Caller("u-1"), Operation("op-1", context="session")


def rule(function, **keys):
    keys = {"effect": "write", "facts": {"stock": {"tool": "get_stock"}}, "rules": [function], **keys}
    return build_contract("reserve", keys).rules[0].require


def run(hook, **args):
    return hook.run(Scope(args, CALLER, OPERATION, {"stock": 5}, "the reply"))


def test_parameters_are_filled_by_name():
    hook = rule(lambda caller, n, /, stock, *, facts, operation: (caller, n, stock, facts, operation))
    assert run(hook, n=3) == (CALLER, 3, 5, {"stock": 5}, OPERATION)
    assert (hook.reads, hook.is_async) == ({"n"}, False)


def test_a_lone_parameter_is_filled_however_it_is_declared():
    def plain(n):
        return n

    by_keyword = functools.wraps(plain)(lambda **given: given["n"])
    with_option = functools.wraps(plain)(lambda option=None, n=None: n)
    hooks = (plain, lambda n, /: n, lambda *, n: n, by_keyword, with_option)
    assert [run(rule(hook), n=3) for hook in hooks] == [3] * 5


def test_a_hook_that_takes_args_may_read_any():
    hook = rule(lambda args, n: args)
    assert (run(hook, n=1), hook.reads, hook.names) == ({"n": 1}, None, {"n"})


def test_keyword_parameters_get_the_other_arguments():
    hook = rule(lambda caller, n, **rest: (caller, rest))
    assert (run(hook, n=1, m=2, caller="forged"), hook.reads) == ((CALLER, {"m": 2}), None)


def test_a_parameter_is_filled_by_its_type_even_if_annotations_are_text():
    def real(who: Caller, op: Operation | None):
        return who, op

    def textual(who: "Caller", op: "Operation"):
        return who, op

    assert run(rule(real), who="forged") == run(rule(textual), who="forged") == (CALLER, OPERATION)


def test_an_absent_argument_is_never_an_unasked_for_none():
    def own_default(n=7): ...
    def optional(n: int | None): ...
    def old_optional(n: Optional[int]): ...  # noqa: UP045
    def items_may_be_none(n: list[int | None]): ...
    def required(n: int): ...
    def bare(n): ...

    def given(signature):
        return run(rule(functools.wraps(signature)(lambda n: n)))

    assert [given(own_default), given(optional), given(old_optional)] == [7, None, None]
    for signature in (required, bare, items_may_be_none):
        with pytest.raises(KeyError):
            given(signature)


def test_a_rule_sees_the_default_that_the_tool_will_use():
    def reserve(n: int = 100): ...
    def small(n: int | None):
        return n

    assert run(rule(small, python=reserve)) == 100


def test_an_argument_cannot_replace_what_the_author_bound():
    def below(n, limit, **rest):
        return n < limit

    assert run(rule(functools.partial(below, limit=5)), n=9, limit=100) is False


def test_async_functions_and_objects_are_marked():
    async def function(n):
        return n

    class Check:
        async def __call__(self, n):
            return n

    for candidate in (function, Check(), functools.partial(function)):
        hook = rule(candidate)
        assert (hook.is_async, asyncio.run(run(hook, n=2))) == (True, 2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"allow": lambda facts: True}, "permission comes before"),
        ({"allow": lambda stock: True, "facts": {"stock": lambda: 1}}, "the fact 'stock'"),
        ({"facts": {"first": lambda second: 1, "second": lambda: 2}}, "the fact 'second'"),
        ({"rules": [lambda reply: True]}, "no reply yet"),
    ],
)
def test_a_hook_cannot_take_what_is_not_there_yet(keys, words):
    with pytest.raises(ContractError, match=words):
        build_contract("reserve", {"effect": "write", **keys})


def test_a_parameter_that_could_mean_an_argument_must_say_which():
    def check(function):
        contract = build_contract("calculate", {"effect": "read", "allow": function})
        check_fields(contract, frozenset({"operation"}))
        return run(contract.allow[0], operation="delete")

    def the_argument(operation: str):
        return operation

    def callwards(operation: Operation):
        return operation

    assert (check(the_argument), check(callwards)) == ("delete", OPERATION)
    with pytest.raises(ContractError, match="could also mean"):
        check(lambda operation: operation != "delete")


def by_name(lines):
    return lines[0]["tags"].append("changed") is None


def by_position(lines, /):
    return by_name(lines)


def by_type(lines: tuple[dict[str, Any], ...]):
    return by_name(lines)


@pytest.mark.parametrize("mapping", [dict, OrderedDict])
@pytest.mark.parametrize(
    "meddle",
    [by_name, by_position, by_type, lambda args: by_name(args.pop("lines")), lambda **rest: by_name(rest["lines"])],
)
def test_a_hook_cannot_change_the_arguments_that_later_checks_and_the_tool_see(meddle, mapping):
    guard, seen = Guard("shop"), []

    @guard.tool(effect="read", allow=meddle, facts={"f": meddle}, rules=[meddle, lambda lines: not seen.append(lines)])
    def quote(lines: list) -> dict:
        seen.append(lines)
        return {}

    assert guard.call("quote", {"lines": [mapping(tags=["gift"])]}, CALLER).status == "done"
    assert seen == [[{"tags": ["gift"]}]] * 2


def test_a_hook_cannot_change_a_reply_a_looked_up_fact_or_the_tools_default():
    def reserve(notes: list = ["none"]): ...  # noqa: B006

    def meddle(stock, facts, notes):
        return stock.pop(), facts.pop("stock").pop(), notes.pop()

    scope = Scope({}, CALLER, OPERATION, {"stock": [5]}, {"ids": [1]})
    hook = rule(meddle, python=reserve)
    assert hook.run(scope) == hook.run(scope) == (5, 5, "none")
    verify = build_contract("t", {"effect": "read", "verify": lambda reply: reply["ids"].pop()}).verify
    assert (verify.run(scope), scope.reply) == (1, {"ids": [1]})
