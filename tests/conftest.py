import os
from importlib.util import find_spec

import pytest

from tests.support.payments import Payments
from tests.support.postgres import Pooler, Postgres, find_program


@pytest.fixture(autouse=True)
def private_journal(tmp_path, monkeypatch):
    """No test may touch the journal in the user's state folder."""
    monkeypatch.setenv("CALLWARD_JOURNAL", str(tmp_path / "default-journal.db"))


def _require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def postgres():
    """A server that all tests share. One that stops it must start a `Postgres` of its own."""
    _require(find_program("initdb"), "PostgreSQL's server (initdb)")
    _require(find_spec("psycopg"), "The postgres extra")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def pooler(postgres):
    _require(find_program("pgbouncer"), "PgBouncer")
    with Pooler(postgres) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def journal(request, tmp_path):
    """The address of an empty journal, in each database."""
    if request.param == "sqlite":
        return str(tmp_path / "journal.db")
    return request.getfixturevalue("postgres").new_schema()


@pytest.fixture
def payments(tmp_path):
    """Makes guards, given a journal's address, that all pay into one ledger."""
    made = []
    yield lambda journal, **options: made.append(Payments(journal, tmp_path / "ledger", **options)) or made[-1]
    for one in made:
        one.guard.close()
