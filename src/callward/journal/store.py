"""What a database must do to hold a journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from callward.engine.operations.transactions import Transaction
from callward.journal import tables
from callward.journal.encoding import read_record

Saves = list[tables.Save]


@dataclass(slots=True)
class Answer:
    value: Any = None
    error: BaseException | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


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

    def try_at_once(self, transaction: Transaction[Any]) -> Answer | None:
        """Runs it only if that needs no wait for a lock, a network or a slow disk. None if it was not run."""

    def expect(self, durable: bool) -> None:
        """Gets ready for a transaction of this kind, if that needs no wait. It is only a hint."""

    def write(self, statements: Iterable[tuple[str, Sequence[Sequence[Any]]]]) -> None:
        """Runs each statement for each of its rows, in one transaction that need not wait for the disk."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def scrub(self) -> None:
        """Wipes what was dropped from the database's own log, if that is in our power."""

    def close(self) -> None: ...


def decide(transaction: Transaction[Any], rows: list[Any], now: float) -> tuple[Answer, Saves]:
    """A transaction that raises saves nothing, and does no harm to the rest of its batch."""
    try:
        found, placed, bodies = [], {}, {}
        for _, body, overtaken in tables.in_order(rows) if len(rows) > 1 else rows:
            found.append(record := read_record(body, overtaken == 1))
            placed[record.id], bodies[record.id] = tables.placing(record), body
        value, changed = transaction.decide(found, now)
        saves = []
        for record in changed:
            if (save := tables.save(record, placed.get(record.id))).body != bodies.get(record.id):
                saves.append(save)
        return Answer(value), saves
    except Exception as error:
        return Answer(error=error), []
