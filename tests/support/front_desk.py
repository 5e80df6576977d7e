"""A running guard whose calls end with a person, and the receiver's own record of what took effect."""

from callward import Caller, Guard

CALLER = Caller("u-17", tenant="acme", conversation="c-1")
CARD = "4111-1111-secret"


class FrontDesk:
    def __init__(self, journal, name="shop"):
        self.journal, self.effects, self.loses_replies = str(journal), [], True
        self.guard = guard = Guard(name, journal=journal)

        def under_limit(amount):
            return amount < 100

        @guard.tool(effect="write", approval=True, rules=[under_limit], sensitive=["card"])
        def pay(amount: int, memo: str = "", card: str = ""):
            self.effects.append(amount)

        @guard.tool(effect="write")
        def ship(order: str, arrives: bool = True):
            if arrives or not self.loses_replies:
                self.effects.append(order)
            if self.loses_replies:
                raise TimeoutError

        @guard.tool(effect="write", key=["order"])
        def refund(order: str, amount: int = 1):
            self.effects.append(order)

        guard.add("look", effect="read", python=lambda: "fine")

    def call(self, tool, caller=CALLER, **arguments):
        return self.guard.call(tool, arguments, caller)

    def open(self, tool, **arguments):
        """The id of the call's operation."""
        return self.call(tool, **arguments).operation_id
