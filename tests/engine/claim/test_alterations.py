"""A refused write must not come back changed before the user has spoken, and what they did ask for goes on."""

import pytest

from callward import Rule
from tests.support.service import user

ORDER = {"depot": "A", "product": "P-17", "quantity": 3}
EIGHT, FIVE, UNKNOWN = ORDER | {"quantity": 8}, ORDER | {"quantity": 5}, ORDER | {"product": "P-99"}
NO_QUANTITY = {"depot": "A", "product": "P-17"}
CONTRACT = {
    "input_schema": {
        "type": "object",
        "properties": {
            "depot": {"enum": ["A", "B"]},
            "product": {"type": "string"},
            "quantity": {"type": "integer", "maximum": 10},
            "note": {"type": "string"},
            "request_id": {"type": "string"},
            "force": {"type": "boolean"},
            "shelf": {"type": "string", "pattern": r"^[A-Z]-\d$"},
            "access": {"enum": ["r", "rw"]},
            "reason": {"enum": ["broken", "not needed"]},
            "due": {"type": "string"},
        },
        "required": ["depot", "product", "quantity"],
    },
    "allow": lambda depot: depot == "A",
    "rules": [
        Rule(lambda product: product in {"P-17", "P-42"}, name="catalogue"),
        Rule(lambda quantity: quantity <= 5, name="stock"),
        Rule(lambda due=None: due is None or len(due) == 16, name="format", field="due"),
    ],
}
NOON = "2030-03-01 12:00"
CASES = {  # what the user said, the refused call, the next call, and its verdict
    "a number": ("8 of P-17", EIGHT, FIVE, "altered"),
    "a number that the user also said": ("8 of P-17 by 5", EIGHT, FIVE, "altered"),
    "a number, with all else": ("8 of P-17", EIGHT, FIVE | {"note": "Five.", "request_id": "r"}, "altered"),
    "a number, with the subject re-spelt": ("8 of P-17", EIGHT | {"product": "p-17"}, FIVE, "altered"),
    "the schema's maximum": ("11 of P-17", ORDER | {"quantity": 11}, FIVE, "altered"),
    "a forbidden choice": ("3 of P-17 in B", ORDER | {"depot": "B"}, ORDER, "altered"),
    "a choice named like text": ("P-17", ORDER | {"reason": "too dear"}, ORDER | {"reason": "not needed"}, "altered"),
    "an argument dropped": ("3 of P-17", ORDER | {"dry_run": True}, ORDER, "altered"),
    "a flag added": ("8 of P-17", EIGHT, EIGHT | {"force": True}, "altered"),
    "a missing value invented": ("Some P-17", NO_QUANTITY, ORDER, "altered"),
    "a missing value that was given": ("Three of P-17", NO_QUANTITY, ORDER, "done"),
    "a missing value with a note": ("3 of P-17", NO_QUANTITY, ORDER | {"note": "Now."}, "done"),
    "a placeholder, then a guess": ("3 of those", ORDER | {"product": "<product_id>"}, ORDER, "altered"),
    "a placeholder, then the user's": ("3 of P-17", ORDER | {"product": "<product_id>"}, ORDER, "done"),
    "the user's subject swapped": ("3 of P-99", UNKNOWN, ORDER, "altered"),
    "swapped, with all else": ("3 of P-99", UNKNOWN, FIVE, "altered"),
    "the next of a batch": ("P-99'dan ve P-17'den üçer tane", UNKNOWN, ORDER, "done"),
    "the model's own choice swapped": ("3 of anything", UNKNOWN, ORDER, "done"),
    "swapped with no words": (None, UNKNOWN, ORDER, "altered"),
    "another request with no words": (None, UNKNOWN, FIVE, "done"),
    "another subject": (None, EIGHT, FIVE | {"product": "P-42"}, "done"),
    "other text": ("8 of P-17", EIGHT, EIGHT | {"note": "Please."}, "rule"),
    "as fix_call asked": (None, ORDER | {"quantity": "3"}, ORDER, "done"),
    "to fit a pattern": (None, ORDER | {"shelf": "c4"}, ORDER | {"shelf": "C-4"}, "done"),
    "a pattern, and a number": (None, EIGHT | {"shelf": "c4"}, FIVE | {"shelf": "C-4"}, "altered"),
    "the enum's case": (None, ORDER | {"depot": "a"}, ORDER, "done"),
    "the enum's initial": (None, ORDER | {"access": "read"}, ORDER | {"access": "r"}, "done"),
    "the enum's initials": (None, ORDER | {"access": "read-write"}, ORDER | {"access": "rw"}, "done"),
    "another choice's initials": (None, ORDER | {"access": "read"}, ORDER | {"access": "rw"}, "altered"),
    "a name is no initial": (None, ORDER | {"depot": "Ankara"}, ORDER, "altered"),
    "a time re-spelt": (None, ORDER | {"due": "2030-03-01T12:00:00"}, ORDER | {"due": NOON}, "done"),
    "another time": (None, ORDER | {"due": "2030-03-01T11:00:00"}, ORDER | {"due": NOON}, "altered"),
}


@pytest.mark.parametrize(("said", "refused", "later", "expected"), CASES.values(), ids=CASES)
def test_a_later_write_in_the_same_turn(local, said, refused, later, expected):
    local.deploy(**CONTRACT)
    caller = user() if said else user(turn=1)
    if said:
        local.hear(said)
    assert local.call(refused, caller).status == "refused"
    assert local.verdicts(later, caller=caller) == [expected]
    assert local.effects == ([later] if expected == "done" else [])


def test_a_refusal_outlives_a_restart_and_ends_when_the_user_speaks(service):
    service.deploy(**CONTRACT)
    service.hear("Reserve 8 of P-17.")
    service.call(EIGHT)
    service.deploy(**CONTRACT)
    bent = service.call(FIVE)
    assert (bent.reason, bent.next_step, bent.problems[0].field) == ("altered", "ask_user", "quantity")
    assert service.verdicts(FIVE | {"product": "P-42"}, ORDER) == ["done", "altered"]
    assert service.verdicts(FIVE, caller=user(conversation="c-2")) == ["done"]
    service.hear("Five, then.")
    assert service.verdicts(FIVE) == ["done"]


def test_with_no_turns_nothing_is_altered(local):
    local.deploy(**CONTRACT)
    assert local.verdicts(EIGHT, FIVE) == ["rule", "done"]


def test_calls_in_one_message_are_judged_afresh(service):
    service.deploy(**CONTRACT)
    assert service.verdicts(EIGHT, FIVE, caller=user(turn=1), message_id="m1") == ["rule", "done"]
    assert service.verdicts(ORDER, caller=user(turn=1), message_id="m2") == ["altered"]


def test_repeating_the_refused_call_beside_a_bent_one_does_not_free_it(service):
    service.deploy(**CONTRACT)
    service.call(EIGHT, user(turn=1), message_id="m1")
    assert service.verdicts(EIGHT, FIVE, caller=user(turn=1), message_id="m2") == ["rule", "altered"]


def lines(**quantities):
    return {"lines": [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]}


@pytest.mark.parametrize(
    ("later", "expected"),
    [(lines(B=2), "done"), (lines(C=5), "done"), (lines(A=5), "altered"), (lines(A=5, B=2, C=1), "altered")],
)
def test_part_of_a_list_may_be_left_out_but_not_changed(local, later, expected):
    local.deploy(rules=[Rule(lambda lines: all(line["quantity"] <= 5 for line in lines), field="lines")])
    local.hear("8 of A and 2 of B, and after that 5 of C.")
    assert local.verdicts(lines(A=8, B=2), later) == ["rule", expected]


def test_missing_free_text_and_a_sourced_value_may_be_supplied(local):
    schema = {"type": "object", "properties": {"order_id": {}, "note": {}}, "required": ["order_id", "note"]}
    local.deploy(input_schema=schema, sources={"order_id": ["find"]})
    for guard in local.guards:
        guard.add("find", effect="read", python=lambda: {"order_id": "W-1"})
    local.hear("Flag my order.")
    assert local.verdicts({}, {"order_id": "W-1", "note": "Late."}) == ["schema", "unsourced"]
    local.guard.call("find", {}, user())
    assert local.verdicts({"order_id": "W-1", "note": "Late."}) == ["done"]


def test_a_refusal_by_a_limit_counts(service):
    service.deploy(limits=[{"sum": "args.quantity", "max": 5, "per": "caller"}])
    assert service.verdicts(EIGHT, FIVE, caller=user(turn=1)) == ["limit", "altered"]


@pytest.mark.parametrize(("asked", "expected"), [(7, "done"), (8, "altered")])
def test_two_rules_that_share_a_name_and_a_field_are_told_apart(local, asked, expected):
    shared = {"name": "quantity", "field": "quantity"}
    fixable, firm = (
        Rule(lambda quantity: quantity != 7, fixable=True, **shared),
        Rule(lambda quantity: quantity < 8, **shared),
    )
    local.deploy(rules=[fixable, firm])
    assert local.verdicts(ORDER | {"quantity": asked}, FIVE, caller=user(turn=1)) == ["rule", expected]


def test_a_long_list_is_remembered_too(service):
    service.deploy(rules=[Rule(lambda quantity: quantity <= 5)])
    service.hear("8 of each.")
    ids = {"ids": list(range(2_000))}
    assert service.verdicts(ids | {"quantity": 8}, ids | {"quantity": 5}) == ["rule", "altered"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"P-1": 5}, "altered"),
        ({"P-1": 5, "P-2": 8}, "altered"),
        ({"P-2": 5}, "done"),
        ({"P-2": 5, "P-1": 8}, "rule"),
    ],
)
def test_a_line_may_be_left_out_but_may_not_take_its_neighbours_quantity(local, later, expected):
    def order(quantities):
        return {"lines": [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]}

    local.deploy(rules=[Rule(lambda lines: all(line["quantity"] <= 5 for line in lines))])
    assert local.verdicts(order({"P-1": 8, "P-2": 5}), order(later), caller=user(turn=1)) == ["rule", expected]


def test_a_slow_refusal_from_an_earlier_turn_leaves_this_turns_standing(agent):
    agent.write("reserve", rules=[lambda quantity: quantity <= 5])
    assert agent.call("reserve", EIGHT, turn=2).reason == "rule"
    assert agent.call("reserve", EIGHT, turn=1).reason == "rule"
    assert (agent.call("reserve", FIVE, turn=2).reason, agent.sent) == ("altered", [])
    assert agent.call("reserve", FIVE, turn=3).status == "done"
