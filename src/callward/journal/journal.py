"""Runs transactions for sync and async callers. Those that arrive together share one commit, and one sync to disk."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from callward.contract.errors import JournalError
from callward.engine.transactions import Transaction
from callward.journal.store import Answer, Store

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

T = TypeVar("T")

_LARGEST_BATCH = 256
_IDLE_BEFORE_EXIT = 5.0


class Job:
    """A transaction on its way. `wake` is a lock for a thread to wait on, or a future for a task."""

    __slots__ = ("answer", "transaction", "wake")

    def __init__(self, transaction: Transaction[Any], wake: "Lock | Future[None]") -> None:
        self.transaction, self.wake = transaction, wake
        self.answer: Answer | None = None

    def result(self) -> Any:
        assert self.answer
        if self.answer.error:
            raise self.answer.error
        return self.answer.value


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.address = store.address
        self.start_afresh()

    def start_afresh(self) -> None:
        """Also for the child of a fork, which has none of its parent's threads."""
        self._lock = Lock()
        self._waiting: deque[Job] = deque()
        self._free_lanes = self.store.lanes
        self._idle_writers = 0
        self._summons: SimpleQueue[None] = SimpleQueue()

    def transact(self, transaction: Transaction[T]) -> T:
        """A caller that finds a lane free runs its own transaction, which saves two thread switches."""
        finished = Lock()
        finished.acquire()
        job = Job(transaction, finished)
        if self._enter(job):
            try:
                self._run([job])
            finally:
                if self._next_batch_waits():
                    self._summon_writer()
        else:
            finished.acquire()
        result: T = job.result()
        return result

    def transact_all(self, transactions: list[Transaction[Any]]) -> None:
        """As one batch, ahead of the queue, for when their answers do not matter."""
        if transactions:
            self.store.run(transactions)

    def submit(self, transaction: Transaction[Any], wake: "Future[None]") -> Job:
        """Hands it to a writer thread, so that the event loop never waits for the database."""
        job = Job(transaction, wake)
        if self._enter(job):
            self._waiting.appendleft(job)
            self._summon_writer()
        return job

    def _enter(self, job: Job) -> bool:
        """Takes a lane, or else queues the job for whoever holds one."""
        with self._lock:
            if self._free_lanes:
                self._free_lanes -= 1
                return True
            self._waiting.append(job)
            return False

    def _next_batch_waits(self) -> bool:
        """Keeps the lane if so, and gives it up if not."""
        with self._lock:
            if not self._waiting:
                self._free_lanes += 1
            return bool(self._waiting)

    def _summon_writer(self) -> None:
        with self._lock:
            if self._idle_writers:
                self._idle_writers -= 1
                self._summons.put(None)
                return
        Thread(target=self._write, name="callward-journal", daemon=True).start()

    def _write(self) -> None:
        while True:
            while self._next_batch_waits():
                with self._lock:
                    batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _LARGEST_BATCH))]
                if batch:
                    self._run(batch)
            if not self._await_summons():
                return

    def _await_summons(self) -> bool:
        with self._lock:
            self._idle_writers += 1
        with suppress(Empty):
            self._summons.get(timeout=_IDLE_BEFORE_EXIT)
            return True
        with self._lock:
            with suppress(Empty):
                self._summons.get_nowait()
                return True
            self._idle_writers -= 1
            return False

    def _run(self, batch: list[Job]) -> None:
        try:
            answers = self.store.run([job.transaction for job in batch])
        except Exception as error:
            cause = str(error) if isinstance(error, JournalError) else f"The journal failed: {type(error).__name__}."
            answers = [Answer(error=JournalError(cause)) for _ in batch]
        by_loop: dict[AbstractEventLoop, list[Future[None]]] = {}
        for job, answer in zip(batch, answers, strict=True):
            job.answer = answer
            wake: Any = job.wake
            release: Callable[[], None] | None = getattr(wake, "release", None)
            if release:
                release()
            else:
                by_loop.setdefault(wake.get_loop(), []).append(wake)
        for loop, futures in by_loop.items():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(_wake_all, futures)


def _wake_all(futures: "list[Future[None]]") -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
