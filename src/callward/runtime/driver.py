"""Performs what the engine's steps ask for, from sync code and from async code."""

from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import Any, Protocol, TypeVar

from callward.backends.running import timeouts
from callward.contract.errors import JournalError
from callward.engine.effects import Invoke, Steps, Wait
from callward.engine.operations.transactions import Transaction
from callward.engine.send import inner_writes
from callward.engine.send.backend import Send
from callward.journal.journal import Journal
from callward.journal.store import Answer
from callward.outcome.outcome import Outcome
from callward.runtime.clock import SystemClock

T = TypeVar("T")


class Watcher(Protocol):
    def watch(self, transaction: Transaction[T]) -> tuple[Transaction[T], Callable[[], None]]:
        """The transaction to run in its place, and what to call once that has committed."""


class Driver:
    def __init__(self, journal: Journal, clock: SystemClock) -> None:
        self._journal, self._clock = journal, clock
        self.on_trouble: Callable[[str], None] = lambda message: None
        self.watchers: list[Watcher] = []
        self.on_undelivered: Callable[[Outcome], Steps[None]] | None = None
        self.on_transaction: Callable[[], None] = lambda: None
        """Called after each, however long it took: the steps may now hold a lease that needs renewing."""

    def run(self, steps: Steps[T]) -> T:
        answer: Any = None
        advance: Callable[[Any], Any] = steps.send
        try:
            while True:
                try:
                    effect = advance(answer)
                except StopIteration as finished:
                    result: T = finished.value
                    return result
                advance = steps.send
                try:
                    if type(effect) is Send:
                        effect.started = True
                        answer = inner_writes.send(effect) if effect.late else effect.backend.send(effect)
                    elif type(effect) is Transaction:
                        effect, announcements = self._watched(effect)
                        answer = self._journal.transact(effect)
                        self.on_transaction()
                        for announce in announcements:
                            announce()
                    elif type(effect) is Invoke:
                        answer = timeouts.run(effect.function, effect.is_async, effect.timeout)
                    elif type(effect) is Wait:
                        answer = self._clock.sleep(effect.seconds)  # type: ignore[func-returns-value]
                    else:
                        answer = self._journal.store.secret()
                except BaseException as error:
                    answer, advance = self._noted(error), steps.throw
        except BaseException:
            steps.close()  # An interrupt between two steps would leave their lease to be renewed for ever.
            raise

    async def arun(self, steps: Steps[T]) -> T:
        """A cancellation that comes during a transaction is put off, so that the steps know what was recorded."""
        answer: Any = None
        advance: Callable[[Any], Any] = steps.send
        put_off: BaseException | None = None
        while True:
            try:
                effect = advance(answer)
            except StopIteration as finished:
                result: T = finished.value
                break
            except Exception:
                if put_off:
                    raise put_off from None
                raise
            advance = steps.send
            try:
                if type(effect) is Transaction:
                    effect, announcements = self._watched(effect)
                    answer, cancellation = await self._transact(effect)
                    put_off = put_off or cancellation
                    self.on_transaction()
                    answer = answer.result()
                    for announce in announcements:
                        announce()
                elif put_off:
                    raise put_off
                elif type(effect) is Send:
                    effect.started = True
                    answer = await (inner_writes.asend(effect) if effect.late else effect.backend.asend(effect))
                elif type(effect) is Invoke:
                    answer = await timeouts.arun(effect.function, effect.is_async, effect.timeout)
                elif type(effect) is Wait:
                    answer = await self._clock.asleep(effect.seconds)  # type: ignore[func-returns-value]
                else:
                    answer = await self._read_secret()
            except GeneratorExit:
                steps.close()
                raise
            except BaseException as error:
                answer, advance = self._noted(error), steps.throw
        if put_off:
            if self.on_undelivered and isinstance(result, Outcome):
                await self.arun(self.on_undelivered(result))
            raise put_off
        return result

    def spawn(self, steps: Steps[Any]) -> None:
        """On a thread of its own, since a late result may come in on an event loop."""

        def run() -> None:
            with suppress(JournalError):
                self.run(steps)

        Thread(target=run, name="callward-late", daemon=True).start()

    def _watched(self, transaction: Transaction[Any]) -> tuple[Transaction[Any], list[Callable[[], None]]]:
        announcements = []
        for watcher in self.watchers:
            transaction, announce = watcher.watch(transaction)
            announcements.append(announce)
        return transaction, announcements

    def _noted(self, error: BaseException) -> BaseException:
        """The steps turn a journal's failure into an outcome that does not name the cause."""
        if isinstance(error, JournalError):
            self.on_trouble(str(error))
        return error

    async def _transact(self, transaction: Transaction[Any]) -> tuple[Answer, BaseException | None]:
        import asyncio

        loop = asyncio.get_running_loop()
        job = self._journal.submit(transaction, finished := loop.create_future())
        cancellation = None
        while job.answer is None:
            try:
                await finished
            except asyncio.CancelledError as error:
                cancellation = error
                job.wake = finished = loop.create_future()
        return job.answer, cancellation

    async def _read_secret(self) -> bytes:
        """It goes the way of a transaction, so that a crowd of first calls shares one thread."""
        opened, cancellation = await self._transact(Transaction((), lambda view: None, durable=False))
        if cancellation:
            raise cancellation
        opened.result()
        return self._journal.store.secret()
