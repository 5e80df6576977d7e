"""A service of two workers on one journal. Calls go to each in turn, so nothing can rest on a process's memory."""

from itertools import cycle

from callward import Caller, Guard
from callward.engine.call import Call
from callward.engine.request import Request


def user(id="u-1", conversation="c-1", **more):
    return Caller(id, conversation=conversation, **more)


def verdict(outcome):
    """One word: why it was refused or waits, or else its status."""
    return {"refused": outcome.reason, "awaiting_approval": outcome.detail}.get(outcome.status, outcome.status)


class Service:
    def __init__(self, journal):
        self._journal, self.effects, self._script, self.guards = journal, [], [], []

    def deploy(self, *script, name="act", python=None, **contract):
        """Starts new workers with this one tool. It takes effect, and then raises or returns the script's next step."""
        self.close()
        self.guards, self._script, self._name = (
            [Guard("shop", journal=self._journal) for _ in range(2)],
            [*script],
            name,
        )
        self.guard, self._turns = self.guards[0], cycle(self.guards)
        for guard in self.guards:
            guard.add(name, python=python or self.act, **{"effect": "write", "attempts": 1, **contract})

    def act(self, **args):
        self.effects.append(args)
        step = self._script.pop(0) if self._script else {"saved": True}
        if isinstance(step, Exception):
            raise step
        return step

    def hear(self, text, caller=None):
        next(self._turns).hear(text, caller or user())

    def call(self, arguments, caller=None, **request):
        return next(self._turns)._runtime.call(Call(Request(self._name, arguments, caller or user(), **request)))

    def verdicts(self, *calls, caller=None, **request):
        return [verdict(self.call(arguments, caller, **request)) for arguments in calls]

    def close(self):
        for guard in self.guards:
            guard.close()
