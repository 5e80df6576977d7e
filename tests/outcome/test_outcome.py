import dataclasses
import json
import pickle
from datetime import UTC, datetime

import pytest

from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Problem, Reason, Status


def done(value, **fields):
    return Outcome(Status.DONE, "t", value=value, **fields)


def test_every_field_is_kept_through_pickle_and_replace():
    fields = {field.name: f"a {field.name}" for field in dataclasses.fields(Outcome)}
    outcome = Outcome(**fields)
    assert dataclasses.asdict(outcome) == fields
    assert pickle.loads(pickle.dumps(outcome)) == outcome == dataclasses.replace(outcome)
    assert dataclasses.replace(done(1), next_step=NextStep.STOP).next_step == "stop"


def test_fields_that_are_not_given_have_their_declared_defaults():
    outcome = Outcome(Status.DRAFT, "t")
    assert all(getattr(outcome, field.name) == field.default for field in dataclasses.fields(Outcome)[2:])


def test_an_outcome_is_frozen_and_shows_no_value():
    outcome = done("HUNTER", report="HUNTER")
    assert "HUNTER" not in repr(outcome)
    with pytest.raises(dataclasses.FrozenInstanceError):
        outcome.status = Status.FAILED


def test_to_dict_is_json():
    when = datetime(2030, 1, 5, tzinfo=UTC)
    outcome = Outcome(
        Status.REFUSED, "t", "tr", Reason.SCHEMA, NextStep.ASK_USER, (Problem("n", "minimum", 1),), as_of=when
    )
    data = outcome.to_dict()
    assert json.loads(json.dumps(data)) == data
    assert data["problems"] == [{"field": "n", "rule": "minimum"}]
    assert (data["status"], data["reason"], data["as_of"]) == ("refused", "schema", "2030-01-05T00:00:00+00:00")
    assert (data["for_model"], data["for_user"]) == (outcome.for_model, outcome.for_user)


@pytest.mark.parametrize(
    ("value", "text"), [('a "b"\n', 'a "b"\n'), ({"ş": 2**53 + 1}, '{"ş": 9007199254740993}'), (None, "null"), (0, "0")]
)
def test_a_plain_result_goes_back_bare(value, text):
    assert done(value).as_text() == text


@pytest.mark.parametrize(
    "outcome",
    [
        done([1], replayed=True),
        done([1], normalized=(("n", "numeric_strings"),)),
        Outcome(Status.FALLBACK, "t", value=[1], source="cache"),
    ],
)
def test_a_result_with_a_caveat_follows_it(outcome):
    assert outcome.as_text() == f"{outcome.for_model}\nResult: [1]"


def test_a_write_with_no_reply_is_said_to_be_done():
    assert done(None, write=True).as_text() == "Done."
    assert "no reply to give" in done(None, write=True, detail=Detail.NO_RESULT).as_text()


def test_half_a_surrogate_pair_in_a_reply_can_still_be_sent():
    assert done("ş \ud83d").as_text() == "ş \\ud83d"
    assert json.loads(done({"a": "\ud83d"}).as_text().encode()) == {"a": "\ud83d"}
