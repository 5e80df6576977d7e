import pytest

from tests.engine.limits.desk import Desk


@pytest.fixture
def new_desk(journal):
    """Makes workers that share one journal, in each database."""
    made = []
    yield lambda: made.append(Desk(journal)) or made[-1]
    for one in made:
        one.guard.close()


@pytest.fixture
def desk(new_desk):
    return new_desk()


@pytest.fixture
def timed():
    """A desk on a fake clock, which its `sandbox` moves."""
    with Desk.in_sandbox() as desk:
        yield desk
