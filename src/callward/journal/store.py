"""What a database must do to hold a journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from callward.engine.operations.transactions import Transaction

Statement: TypeAlias = tuple[str, Sequence[Any]]
"""SQL that every database takes as it is, with `?` for each parameter, and the parameters."""
Write: TypeAlias = tuple[str, Sequence[Sequence[Any]]]
"""SQL to be run once for each row of parameters."""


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

    def write(self, statements: Iterable[Write]) -> None:
        """Runs each statement for each of its rows, in one transaction that need not wait for the disk."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def scrub(self) -> None:
        """Wipes what was dropped from the database's own log, if that is in our power."""

    def close(self) -> None: ...
