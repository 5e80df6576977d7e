import pytest

from callward.checks.canonical import canonical


# Journals hold hashes of these texts. If one changes, stored operations are no longer recognised.
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": 1, "a": {"d": [], "c": {}}}, '{"a":{"c":{},"d":[]},"b":1}'),
        ([3.0, 3, -0.0, 1e16], "[3,3,0,10000000000000000]"),
        ([True, 1, "1", None], '[true,1,"1",null]'),
        ([9007199254740993, -(10**25) - 1], "[9007199254740993,-10000000000000000000000001]"),
        ([19.99, 0.1, 1e-7, 0.00001, 0.1 + 0.2], "[19.99,0.1,0.0000001,0.00001,0.30000000000000004]"),
        ('İı"\\/\n\x00\x7f\u2028😀', '"İı\\"\\\\/\\n\\u0000\x7f\u2028😀"'),
        ({"😀": 1, "\uffff": 2, "a": 3, "B": 4, "": 5}, '{"":5,"B":4,"a":3,"\uffff":2,"😀":1}'),
    ],
)
def test_the_canonical_text_never_changes(value, text):
    assert canonical(value) == text
