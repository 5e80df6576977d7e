"""A guard whose scripted tools keep their own record of what reached them."""

from contextlib import contextmanager

from callward import Caller, Guard
from callward.testing import Sandbox


def user(id="u-1", **more):
    return Caller(id, **{"tenant": "acme", "conversation": "c-1", **more})


class Desk:
    def __init__(self, journal=None):
        self.guard, self.sent = Guard("desk", journal=journal), []

    @classmethod
    @contextmanager
    def in_sandbox(cls):
        desk = cls()
        with desk.guard, Sandbox(desk.guard) as desk.sandbox:
            yield desk

    def add(self, name, *script, effect="write", **contract):
        """The tool raises or returns each step of the script in turn, and then says that all is well."""
        steps = list(script)

        def tool(**args):
            self.sent.append((name, args))
            step = steps.pop(0) if steps else {"state": "fine"}
            if isinstance(step, BaseException):
                raise step
            return step

        self.guard.add(name, effect=effect, python=tool, **{"attempts": 1, **contract})

    def call(self, tool, who=None, call_id=None, **args):
        return self.guard.call(tool, args, who or user(), call_id=call_id)

    def refund(self, order, amount=5, who=None, call_id=None):
        return self.call("refund", who, call_id, order_id=f"W-{order}", amount=amount)

    def hear(self, text, who=None):
        self.guard.hear(text, who or user())
