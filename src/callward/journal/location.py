"""Finds the journal that an address names."""

import os
from pathlib import Path

from callward.contract.errors import ContractError
from callward.contract.extras import needs_extra
from callward.journal.store import Store


def open_store(address: str | os.PathLike[str] | None) -> Store:
    """Nothing is read or created until it is first used."""
    text = os.fspath(address or os.environ.get("CALLWARD_JOURNAL") or _default_path())
    if text.startswith(("postgresql://", "postgres://")):
        with needs_extra("postgres"):
            from callward.journal.postgres.store import PostgresStore

        return PostgresStore(text)
    if "://" in text or text == ":memory:":
        raise ContractError("A journal is the path of an SQLite file, or a postgresql:// URL.")
    from callward.journal.sqlite.store import SqliteStore

    return SqliteStore(Path(os.path.expanduser(text)).absolute())


def _default_path() -> Path:
    from platformdirs import user_state_path

    return user_state_path("callward", appauthor=False) / "journal.db"
