import json

import pytest

from callward import Caller, Guard, ToolError
from tests.engine.observing.test_observing import add

CARD, TOKEN, OWN = "4111 1111 1111 1111", "sk-" + "a1B2" * 8, "plain-looking-value"
ADA = Caller("ada", conversation="c1", attributes={"session_token": OWN, "role": "clerk"})


@pytest.mark.parametrize("observe", [False, True])
def test_no_sensitive_value_credential_or_word_of_the_user_is_in_a_recording(journal, observe):
    with Guard("shop", journal=journal, record=True, observe=observe) as guard:
        schema = {"type": "object", "properties": {"card": {}, "pin": {}, "note": {}}}
        replies = {"paid": CARD.replace(" ", "")}, ToolError(f"Bad card {CARD}; Authorization: Bearer abcDEF123456")
        facts = {"owner": lambda card: {"of": card}}
        add(guard, "pay", *replies, sensitive=["card", "pin"], input_schema=schema, facts=facts)
        later = [
            {"last_used": CARD},
            json.dumps({"card": "5500 0000 0000 0004"}),
            f"see https://u:hunter22@x.test/{OWN}",
        ]
        add(guard, "look", *later, {"api_key": "opaque-key-1", "text": f"key\n{TOKEN}"}, effect="read")
        guard.hear("My pelican is unwell", ADA)
        guard.call("pay", {"card": CARD, "pin": 987123, "note": f"for {CARD}"}, ADA)
        guard.call("pay", {"card": CARD}, ADA)
        guard.call("pay", {"card_no": "6011 0009 9013 9424"}, ADA)
        guard.call("pay", '{"card": "3782 822463 10005"', ADA)
        guard.call("py", {"card": "3056 9309 0259 04"}, ADA)
        for page in range(4):
            guard.call("look", {"page": page, "password": "open sesame"}, ADA)
        guard._runtime.scribe.flush()
        rows = guard._runtime.journal.store.query("SELECT value FROM callward_entries WHERE scope LIKE 'recorded:%'")
    stored = " ".join(value for (value,) in rows)
    hidden = [CARD, CARD.replace(" ", ""), ":987123", "5500 0000", "6011 0009", "3782 8", "3056 9", TOKEN, OWN]
    hidden += ["abcDEF123456", "hunter22", "opaque-key-1", "open sesame", "pelican"]
    assert [text for text in hidden if text in stored] == []
    assert all(text in stored for text in ("clerk", "Bad card", "last_used", '"page":3', "x.test"))
