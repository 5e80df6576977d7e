import pytest

from callward.checks.replies import complains_of_sent_field, mismatch


@pytest.mark.parametrize(
    ("args", "reply", "same"),
    [
        ({"n": 3}, {"order": {"n": 3.0}}, True),
        ({}, {"order": {"n": 3}}, True),
        ({"n": None}, {"order": {"n": 3}}, True),
        ({"n": 1}, {"order": {"n": True}}, False),
        ({"n": [{"a": 0}]}, {"order": {"n": [{"a": False}]}}, False),
        ({"n": 3}, {"order": {"n": "3"}}, True),
        ({"n": 10.5}, {"order": {"n": "10.50"}}, True),
        ({"n": "007"}, {"order": {"n": 7}}, False),
        ({"n": "1.10"}, {"order": {"n": "1.1"}}, False),
        ({"n": True}, {"order": {"n": "1"}}, False),
        ({"n": "ab"}, {"order": {"n": "AB"}}, False),
        ({"n": "2030-01-05T09:00:00+03:00"}, {"order": {"n": "2030-01-05T06:00:00.000Z"}}, True),
        ({"n": "2030-01-05T09:00:00+03:00"}, {"order": {"n": "2030-01-05T09:00:00"}}, False),
        ({"n": "2030-01-05T09:00:00.0000001Z"}, {"order": {"n": "2030-01-05T09:00:00.0000002Z"}}, False),
        ({"n": 9007199254740993}, {"order": {"n": 9007199254740992.0}}, False),
        ({"n": 3}, {"order": {}}, False),
        ({"n": 3}, "<html>", False),
    ],
)
def test_a_reply_must_be_about_what_was_asked(args, reply, same):
    problem = mismatch({"order.n": "n"}, args, reply)
    assert problem is None if same else problem[:3] == ("order.n", "match", None)


def test_match_paths_reach_into_lists_on_both_sides():
    assert mismatch({"rows.0.id": "ids.1"}, {"ids": [1, 2]}, {"rows": [{"id": 2}]}) is None
    assert mismatch({"rows.0.id": "ids.1"}, {"ids": [1, 2]}, {"rows": []})


SENT = {"order_id": "A-1", "amount": 0, "email": "a@example.com", "note": " ", "to": "x"}


@pytest.mark.parametrize(
    "text",
    [
        "order_id is required",
        '{"error": "order_id is required"}',
        "Error: The order_id field is required.",
        "'order_id' is a required property",
        '"orderId" is required',
        "Missing required parameter: order_id",
        "missing field `order_id`",
        "Missing order_id",
        "refund() missing 1 required positional argument: 'order_id'",
        "body must have required property 'order_id'",
        "Required request parameter 'order_id' is not present",
        "1 validation error for Refund\norder_id\n  Field required [type=missing]",
        '{"detail":[{"type":"missing","loc":["body","order_id"],"msg":"Field required"}]}',
        '{"order_id": ["This field is required."]}',
        "order_id alanı zorunludur",
    ],
)
def test_a_complaint_about_a_sent_field_is_found(text):
    assert complains_of_sent_field(text, SENT) == "order_id"


@pytest.mark.parametrize(
    "text",
    [
        "order_id not found",
        "a manager is required for amount over 100",
        "approval for amount is required",
        "amount is required to be positive",
        "A valid email is required",
        "customer email is missing",
        "parent_order_id is required",
        "customer.email is required",
        "order_id is missing from the archive",
        "missing permission to refund",
        "note is required",
        "reason is required",
        "missing " * 5000,
        "required" + " " * 5000,
        "required " + '"' * 5000,
        "required " + "a." * 5000,
        "required" + "\n" * 5000,
    ],
    ids=lambda text: repr(text[:40]),
)
def test_other_complaints_are_not_a_broken_contract(text):
    assert complains_of_sent_field(text, SENT) is None
