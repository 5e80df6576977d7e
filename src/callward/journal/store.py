"""What a database must do to hold a journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from callward.engine.transactions import Transaction
from callward.journal import tables

Saves = list[tables.Save]


@dataclass(slots=True)
class Answer:
    value: Any = None
    error: BaseException | None = None


class Store(Protocol):
    """Opens itself when first used and again after `close`, is safe across threads, and raises `JournalError`."""

    address: str
    """Names the journal to a person. It holds no password."""
    lanes: int
    """How many batches it can run at once."""

    def exists(self) -> bool:
        """Whether a journal has been made at this address. It makes none."""

    def secret(self) -> bytes: ...

    def run(self, batch: Sequence[Transaction[Any]]) -> list[Answer]:
        """Runs the transactions, each atomic and isolated, with as few commits as it can."""

    def write(self, statements: Iterable[tuple[str, Sequence[Sequence[Any]]]]) -> None:
        """Runs each statement for each of its rows, in one transaction that need not wait for the disk."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def scrub(self) -> None:
        """Wipes what was dropped from the database's own log, if that is in our power."""

    def close(self) -> None: ...


def decide(transaction: Transaction[Any], rows: list[Any], now: float) -> tuple[Answer, Saves]:
    """A transaction that raises saves nothing, and does no harm to the rest of its batch."""
    try:
        found = tables.read_records(rows) if rows else []
        placed = {record.id: tables.placing(record) for record in found}
        value, changed = transaction.decide(found, now)
        saves = [tables.save(record, placed.get(record.id)) for record in changed]
        if rows:
            unchanged = {row[1] for row in rows}
            saves = [save for save in saves if save.body not in unchanged]
        return Answer(value), saves
    except Exception as error:
        return Answer(error=error), []
