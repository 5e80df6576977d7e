import re
from pathlib import Path

import pytest

import callward
from callward.console.words import LANGUAGES, en
from callward.engine.operations.records import State
from callward.outcome.terms import Detail, Reason, Status


def placeholders(words):
    tables = {name: table for name, table in vars(words).items() if name.isupper() and isinstance(table, dict)}
    return {
        (name, key): set(re.findall(r"{\w*}", text)) for name, table in tables.items() for key, text in table.items()
    }


@pytest.mark.parametrize("words", LANGUAGES.values())
def test_every_language_says_the_same_things(words):
    assert placeholders(words) == placeholders(en)


def test_every_state_status_and_event_has_words():
    states = set(State) - {State.NEW, State.DROPPED}
    source = "".join(file.read_text("utf-8") for file in Path(callward.__file__).parent.rglob("*.py"))
    events = set(re.findall(r'\.(?:trace|log)\(\s*(?:\w+\.)?(?:_?call|parent|now),\s*"(\w+)"', source))
    assert states <= set(en.STATES)
    assert set(Status) - {Status.DRAFT} == set(en.STATUSES)
    assert set(Reason) == set(en.REASONS) and set(Detail) <= set(en.DETAILS)
    assert {"attempt", "resent"} <= events
    assert events | states <= {key.split()[0] for key in en.EVENTS}
