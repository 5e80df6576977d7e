from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from callward import Caller, Guard


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"
    RUSH = 1


class Post(BaseModel):
    speed: Literal[Speed.SLOW]


class Courier(BaseModel):
    speed: Literal[Speed.FAST]


@dataclass
class Parcel:
    speed: Literal[Speed.FAST]


@pytest.mark.parametrize(
    ("annotation", "given", "built", "refused"),
    [
        (Literal[Speed.FAST], "fast", Speed.FAST, "slow"),
        (Literal[Speed.RUSH, "later"], 1, Speed.RUSH, True),
        (Literal[Speed.RUSH, "later"], "later", "later", "fast"),
        (list[Literal[Speed.SLOW] | None], ["slow", None], [Speed.SLOW, None], ["fast"]),
        (Parcel, {"speed": "fast"}, Parcel(Speed.FAST), {"speed": "slow"}),
        (Post, {"speed": "slow"}, Post(speed=Speed.SLOW), {"speed": "fast"}),
        (
            Annotated[Post | Courier, Field(discriminator="speed")],
            {"speed": "fast"},
            Courier(speed=Speed.FAST),
            {"speed": 1},
        ),
    ],
)
def test_a_literal_of_a_plain_enum_is_built_from_its_value(tmp_path, annotation, given, built, refused):
    received = []

    def ship(how: annotation):
        received.append(how)

    def is_built(how: annotation):
        return how == built

    with Guard("post", journal=tmp_path / "journal.db") as guard:
        guard.add("ship", effect="read", python=ship, rules=[is_built])
        assert guard.call("ship", {"how": given}, Caller("u-1")).status == "done"
        assert guard.call("ship", {"how": refused}, Caller("u-1")).reason == "schema"
    assert received == [built]
