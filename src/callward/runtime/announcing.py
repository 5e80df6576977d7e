"""Has the news of settled operations told as soon as this process makes some, on a thread of its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import Condition, Thread
from typing import TypeVar

from callward.contract.errors import JournalError
from callward.engine.operations.transactions import Transaction, View

T = TypeVar("T")

LAST_WAIT = 5.0


class Announcer:
    """What it misses, through a crash or a failing hook, is left in the journal for a later round."""

    def __init__(self, scope: str, tell: Callable[[], None]) -> None:
        self._scope, self._tell = scope, tell
        self.start_afresh()

    def start_afresh(self) -> None:
        self._changed = Condition()
        self._wanted = self._busy = False

    def watch(self, transaction: Transaction[T]) -> tuple[Transaction[T], Callable[[], None]]:
        has_news = False

        def decide(view: View) -> T:
            nonlocal has_news
            answer = transaction.decide(view)
            has_news = bool(view.saved) and any(scope == self._scope for scope, _ in view.written)
            return answer

        return replace(transaction, decide=decide), lambda: self.wake() if has_news else None

    def wake(self) -> None:
        with self._changed, suppress(RuntimeError):  # the system has no thread to give
            self._wanted = True
            if not self._busy:
                Thread(target=self._work, name="callward-settled", daemon=True).start()
                self._busy = True

    def finish(self) -> None:
        """Waits a little for what is being told."""
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, LAST_WAIT)

    def _work(self) -> None:
        while self._take_request():
            with suppress(JournalError):
                self._tell()

    def _take_request(self) -> bool:
        with self._changed:
            self._busy, self._wanted = self._wanted, False
            self._changed.notify_all()
            return self._busy
