from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from callward import Caller, ContractError, Guard


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"
    RUSH = 1


class Kind(StrEnum):
    POST = "post"
    COURIER = "courier"


class Post(BaseModel):
    kind: Literal[Kind.POST]


class Courier(BaseModel):
    kind: Literal[Kind.COURIER]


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
        (Post, {"kind": "post"}, Post(kind=Kind.POST), {"kind": "courier"}),
        (Annotated[Post | Courier, Field(discriminator="kind")], {"kind": "post"}, Post(kind=Kind.POST), {"kind": 1}),
    ],
)
def test_a_literal_of_an_enum_is_built_from_its_value(tmp_path, annotation, given, built, refused):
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


def test_one_that_pydantic_could_never_build_is_refused_with_advice():
    def ship(parcel: Parcel): ...

    with Guard("post") as guard, pytest.raises(ContractError, match=r"Literal\[Speed.FAST\].*StrEnum"):
        guard.add("ship", effect="read", python=ship)
