import pytest


@pytest.fixture(autouse=True)
def private_journal(tmp_path, monkeypatch):
    """No test may touch the journal in the user's state folder."""
    monkeypatch.setenv("CALLWARD_JOURNAL", str(tmp_path / "default-journal.db"))
