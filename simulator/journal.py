"""The real SQLite journal, in memory, with errors and power cuts."""

from collections.abc import Sequence
from typing import Any

from callward import JournalError
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Transaction, View
from callward.journal.sqlite.store import SqliteStore
from simulator.contracts import CARD
from simulator.history import History
from simulator.world import Violation, World

_TABLES = ("callward_operations", "callward_receipts", "callward_entries")
_Snapshot = list[list[Any]]


class FaultyJournal:
    """One serves a process's every run, since making the tables costs more than a run."""

    def __init__(self) -> None:
        self.store = SqliteStore(None, lambda: self._world.time())

    def start(self, world: World, history: History, sensitive: bool) -> None:
        self._world, self._history, self._sensitive = world, history, sensitive
        self._unsynced: list[_Snapshot] = []
        """The journal as it was before each commit that has not reached the disk."""
        self._restore([[] for _ in _TABLES])

    def transact(self, transaction: Transaction[Any]) -> tuple[Any, BaseException | None, list[Record] | None]:
        """Its value or its error, and the records that it saved; None if it was not committed."""
        world = self._world
        world.step_back_perhaps()
        if world.strikes("journal: error"):
            return None, JournalError("It could not be written."), None
        saved: list[Record] = []
        wrote, before = False, None

        def decide(view: View) -> Any:
            nonlocal wrote, before
            value = transaction.decide(view)
            saved[:], wrote = view.saved.values(), bool(view.saved or view.written or view.counted)
            if wrote and not transaction.durable and "journal: power cut" in world.faults:
                before = self._snapshot()  # the changes are not yet applied
            return value

        [answer] = self.store.run([Transaction(transaction.reads, decide, transaction.durable)])
        if wrote:
            self._committed(saved, before)
        if world.strikes("journal: error after commit"):
            return None, JournalError("The connection was lost during the commit."), saved
        return answer.value, answer.error, saved

    def cut_power(self) -> None:
        """The log is written in order, so what is lost is the commits from some point on."""
        if self._unsynced:
            self._world.note("journal: commits lost")
            self._history.has_gaps = True
            self._restore(self._world.pick(self._unsynced))
            self._unsynced.clear()

    def _committed(self, saved: Sequence[Record], before: _Snapshot | None) -> None:
        if before is None:
            self._unsynced.clear()
        else:
            self._unsynced.append(before)
        for record in saved:
            if record.state is State.DONE or record.state is State.FAILED:
                ends = self._history.done if record.state is State.DONE else self._history.failed
                ends.setdefault(record.id, self._world.now)
        if saved and self._world.trace is not None:
            self._world.say("  journal:", ", ".join(_describe(record) for record in saved))
        if (
            saved
            and self._sensitive
            and self.store.query(f"SELECT 1 FROM {_TABLES[0]} WHERE body LIKE ?", (f"%{CARD}%",))
        ):
            raise Violation("a sensitive argument is stored")

    def _snapshot(self) -> _Snapshot:
        return [self.store.query(f"SELECT * FROM {table}") for table in _TABLES]

    def _restore(self, snapshot: _Snapshot) -> None:
        statements: list[tuple[str, Sequence[Any]]] = []
        for table, rows in zip(_TABLES, snapshot, strict=True):
            statements.append((f"DELETE FROM {table} WHERE TRUE", [()]))
            if rows:
                statements.append((f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows))
        self.store.write(statements)


def _describe(record: Record) -> str:
    marks = [name for name in ("answered", "suspect", "key") if getattr(record, name)]
    return " ".join([record.id[:8], record.state, *marks])
