"""A process that drives the engine's steps as the async driver does, and that may stall or die at any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from callward import Caller, JournalError, Outcome, Reason
from callward.engine.conversation.memory import hear
from callward.engine.effects import Invoke, ReadSecret, Steps, Wait
from callward.engine.operations import transitions
from callward.engine.operations.recording import done_write, owe_answer
from callward.engine.operations.records import State
from callward.engine.operations.transactions import Transaction
from callward.engine.send.backend import Fault, Result, Send
from callward.engine.state import Engine
from simulator.contracts import Terms, registered
from simulator.history import Call, Opening, Request
from simulator.journal import FaultyJournal
from simulator.receiver import Interrupt, Receiver, is_partial
from simulator.world import Violation, World

_SECRET = b"the same in every run"


class Cancelled(BaseException):
    pass


@dataclass(slots=True, eq=False)
class Task:
    steps: Steps[Any]
    on_end: Callable[[Any], None] | None = None
    """Gets the result, or None if there was none."""
    call: Call | None = None
    takes_back: Call | None = None
    cancelled: bool = False
    committed: tuple[Any, BaseException | None] | None = None
    """The answer of a transaction that is over, until the steps get it."""


class Worker:
    def __init__(
        self, world: World, terms: Terms, journal: FaultyJournal, receiver: Receiver, fleet: list["Worker"]
    ) -> None:
        self._world, self._journal, self._receiver, self._fleet = world, journal, receiver, fleet
        self.name = f"worker-{len(fleet) + 1}"
        self.terms, self.alive = terms, True
        world.say(self.name, "starts under", terms)
        self.engine = engine = Engine("shop", world.random, self._spawn, world, terms.retention)
        engine.tools, engine.undone_by = registered(terms).tools, registered(terms).undone_by
        self._tasks: list[Task] = []
        self._stalled_until = 0.0
        self._renewing = False
        self._hears_late_results = world.chance(0.7)
        fleet.append(self)

    def start(self, task: Task) -> None:
        self._tasks.append(task)
        self._resume(task, None)

    def hear(self, words: str, caller: Caller) -> None:
        """In one step, since the application waits for it before it asks the model."""
        task = Task(hear(self.engine, words, caller))
        self._tasks.append(task)
        effect = self._step(task, None, None)
        while effect is not None:
            value, error, saved = (_SECRET, None, []) if type(effect) is ReadSecret else self._journal.transact(effect)
            self._receiver.history.has_gaps |= saved is None
            effect = self._step(task, value, error)

    def crash(self) -> None:
        self._world.say(self.name, "dies")
        self.alive = False
        for task in self._tasks.copy():
            # Dying just before `call` returns cannot be told from dying just after, so that outcome counts as given.
            if task.committed is None or self._step(task, *task.committed) is not None:
                task.steps.close()
                self._end(task, None)

    def _spawn(self, steps: Steps[Any]) -> None:
        self._world.note("worker: late result")
        self._tasks.append(task := Task(steps))
        self._world.after(self._world.about(0.001, 0.5, 3, 10), self._resume, task, None)

    def _resume(self, task: Task, answer: Any, error: BaseException | None = None) -> None:
        world = self._world
        if not self.alive:
            return
        if world.now < self._stalled_until:
            world.after(self._stalled_until - world.now + world.about(0.01), self._resume, task, answer, error)
            return
        task.committed = None
        effect = self._step(task, answer, error)
        if type(effect) is ReadSecret:
            effect = self._step(task, _SECRET, None)
        if effect is None:
            return
        if self.engine.leases and not self._renewing:
            self._renewing = True
            world.after(world.about(1.8), self._renew)
        if world.strikes("worker: crash"):
            self.crash()
        else:
            self._perform(task, effect)

    def _step(self, task: Task, answer: Any, error: BaseException | None) -> Any:
        """The next effect, or None if the task has ended."""
        try:
            return task.steps.throw(error) if error else task.steps.send(answer)
        except StopIteration as finished:
            self._end(task, finished.value)
        except (Cancelled, Interrupt):
            self._end(task, None)
        except JournalError:
            if task.call:
                raise Violation(f"{task.call.name} raised a journal error, and gave no outcome") from None
            self._end(task, None)
        return None

    def _end(self, task: Task, result: Any) -> None:
        self._tasks.remove(task)
        if task.call:
            task.call.outcome = result
        on_end = task.on_end
        if task.cancelled and isinstance(result, Outcome) and on_end and self.alive:
            self._world.note("call: outcome not delivered")
            assert task.call
            task.call.is_undelivered = True
            owing = owe_answer(self.engine, done_write(result))
            self.start(Task(owing, lambda _: on_end(None), takes_back=task.call))
        elif on_end:
            on_end(result if self.alive else None)

    def _perform(self, task: Task, effect: Any) -> None:
        world, was_cancelled = self._world, task.cancelled
        if task.call and not was_cancelled:
            task.cancelled = world.strikes("call: cancelled")
        if type(effect) is Transaction:
            self._stall_perhaps()
            world.after(world.about(0.001, 0.001, 0.001, 0.1), self._transact, task, effect)
        elif type(effect) is Send and effect.tool != "find" and not was_cancelled:
            self._send(task, effect)
        elif task.cancelled:
            self._resume(task, None, Cancelled())
        elif type(effect) is Wait:
            # A sleep may last longer than was asked, which spares a run most of its polling.
            world.after(max(effect.seconds, world.about(0.3, 3)), self._resume, task, None)
        else:
            world.after(world.about(0.01, 0.5), self._ask, task, effect)

    def _stall_perhaps(self) -> None:
        world = self._world
        if world.strikes("worker: stall"):
            self._stalled_until = world.now + world.about(3, 8, 8, 30, 700)
            if "clock: steps back" in world.faults:
                world.after((self._stalled_until - world.now) * world.random.random(), world.step_back_perhaps)

    def _transact(self, task: Task, transaction: Transaction[Any]) -> None:
        world = self._world
        if not self.alive:
            return
        if world.now < self._stalled_until:
            world.after(self._stalled_until - world.now + world.about(0.01), self._transact, task, transaction)
            return
        value, error, saved = self._journal.transact(transaction)
        task.committed = value, error
        if call := task.call:
            call.last_commit, history = world.now, self._receiver.history
            for record in saved or ():
                if record.state is State.RUNNING or record.state is State.AWAITING:
                    openings = history.intents if record.state is State.RUNNING else history.questions
                    openings.setdefault(record.id, Opening(record.id, call, world.now, record.detail))
            if error:
                call.met_journal_error = True
            else:
                call.first_commit = min(call.first_commit, world.now)
        if task.takes_back and saved is not None:
            task.takes_back.taken_back = world.now
        self._stall_perhaps()
        if "journal: power cut" in world.faults and world.strikes("journal: power cut"):
            world.after(world.about(0.001, 0.1, 2), self._cut_power)
        self._resume(task, value, error)

    def _cut_power(self) -> None:
        """A file's processes go down with it. A database server's clients live on."""
        self._journal.cut_power()
        if self._world.chance(0.5):
            for worker in [worker for worker in self._fleet if worker.alive]:
                worker.crash()

    def _ask(self, task: Task, effect: Send | Invoke) -> None:
        world, receiver = self._world, self._receiver
        if isinstance(effect, Send):
            answer = receiver.find(effect.args["id"])
        else:
            operation = effect.function()
            answer = receiver.status(operation) if operation else receiver.stock()
        self._stall_perhaps()
        world.after(world.about(0.01, 0.5, 0.5, 5), self._resume, task, answer)

    def _send(self, task: Task, attempt: Send) -> None:
        world, waiting = self._world, True
        assert task.call
        if attempt.args != task.call.args:
            raise Violation(f"{task.call.name} sent other arguments than it was given")

        def respond(result: Result) -> None:
            nonlocal waiting
            world.say(task.call and task.call.name, "gets" if waiting else "gets, too late,", _describe(result))
            if waiting:
                waiting = False
                if task.call and is_partial(result):
                    task.call.saw_partial = attempt.operation.id
                self._resume(task, result)
            elif attempt.late and self.alive and self._hears_late_results:
                attempt.late(result)

        def give_up(result: Result | None, error: BaseException | None) -> None:
            nonlocal waiting
            if waiting:
                waiting = False
                world.say(task.call and task.call.name, "stops waiting")
                # A late result may overtake the news of its own timeout.
                world.after(world.about(0.001, 0.001, 1), self._resume, task, result, error)

        attempt.started = True
        world.say(task.call.name, "sends", attempt.operation.id[:8])
        self._receiver.send(Request(task.call, attempt.operation.id, world.now), respond)
        self._stall_perhaps()
        if task.cancelled:
            world.after(world.about(0.01, 0.5), give_up, None, Cancelled())
        elif attempt.timeout is None:
            world.after(world.about(8), give_up, Fault("lost", Reason.CONNECTION), None)
        else:
            world.after(attempt.timeout, give_up, Fault("lost", Reason.TIMEOUT), None)

    def _renew(self) -> None:
        world = self._world
        self._renewing = self.alive and bool(self.engine.leases)
        if self._renewing:
            for renewal in transitions.renewals(self.engine.leases):
                self._tasks.append(task := Task(_one_step(renewal)))
                world.after(world.about(0.001, 0.001, 0.5), self._resume, task, None)
            world.after(max(0, self._stalled_until - world.now) + world.about(1.8), self._renew)


def _one_step(transaction: Transaction[Any]) -> Steps[None]:
    yield transaction


def _describe(result: Result) -> str:
    if isinstance(result, Fault):
        return " ".join(str(part) for part in (result.kind, result.reason, result.http_status) if part)
    return str(getattr(result, "value", "a pause"))
