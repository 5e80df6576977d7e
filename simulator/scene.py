"""All that the actors of one run share."""

from simulator.contracts import Terms
from simulator.history import History
from simulator.journal import FaultyJournal
from simulator.receiver import Receiver
from simulator.worker import Worker
from simulator.world import World


class Scene:
    def __init__(self, world: World, terms: Terms, journal: FaultyJournal) -> None:
        self.world, self.terms, self.journal = world, terms, journal
        self.history = History()
        journal.start(world, self.history, terms.sensitive)
        self.receiver = Receiver(world, terms, self.history)
        self._fleet: list[Worker] = []
        self._size = world.pick((2, 3) if terms.change else (1, 2, 3))

    def worker(self) -> Worker:
        """Any of them. One that has died is replaced. If the contract changes, every other one has the changed one."""
        alive = [worker for worker in self._fleet if worker.alive]
        place = int(self.world.random.random() * self._size)
        if place < len(alive):
            return alive[place]
        terms = self.terms.changed() if len(self._fleet) % 2 else self.terms
        return Worker(self.world, terms, self.journal, self.receiver, self._fleet)
