"""Each sign, against the real library or server that produces it."""

import pytest

from callward import Guard
from tests.support.receiver import Receiver


@pytest.fixture
def guard():
    with Guard("shop") as guard:
        yield guard


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
