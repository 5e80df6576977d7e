"""The contracts that runs are made with. They are built as a user's are."""

from functools import cache
from random import Random
from typing import Any, NamedTuple

from callward import Operation, Rule
from callward.engine.state import Engine
from callward.runtime.registry import Registry
from simulator.world import World

WINDOW = 40.0
KEY_WINDOW = 60.0
DOUBT_WINDOW = 300.0
CARD = "card-4242"

_VARIANTS = 1000
_TEXT = {"type": "string"}
_SCHEMA = {"type": "object", "properties": {"order": _TEXT, "note": _TEXT, "card": _TEXT}, "required": ["order"]}


class Terms(NamedTuple):
    """What one run's contract says, and so what its receiver does."""

    effect: str
    windowed: bool
    status: str | None
    never: str | None
    """How the receiver can promise `never`: it `fences` the id for good, or only `drains` what is on its way."""
    key: str | None
    undo: str
    approval: bool
    repeat: str
    doubt_window: float | None
    sensitive: bool
    stock_rule: bool
    timeout: float | None
    attempts: int
    retention: float

    @property
    def features(self) -> list[str]:
        flags = [name for name, value in self._asdict().items() if value is True]
        named = [f"{name} {getattr(self, name)}" for name in ("effect", "status", "never", "key", "repeat")]
        return [f"contract: {feature}" for feature in flags + named if not feature.endswith("None")]


def draw_terms(world: World) -> Terms:
    """From a fixed set, since building a contract costs more than a run."""
    return _terms(world.random.randrange(_VARIANTS))


@cache
def _terms(variant: int) -> Terms:
    pick = Random(variant).choice
    effect = pick(["write"] * 22 + ["idempotent"] * 2 + ["read"])
    write = effect == "write"
    status = None if effect == "read" else pick([None, None, "function", "tool"])
    return Terms(
        effect=effect,
        windowed=write and pick([False, False, True]),
        status=status,
        never=status and pick([None, "fences", "drains"]),
        key=pick([None] * 6 + ["for ever", "window", "undo", "undo"]) if write else None,
        undo=pick(["write", "idempotent"]),
        approval=effect == "read" or pick([False] * 7 + [True]),
        repeat=pick(["ask", "run"]) if write else "run",
        doubt_window=pick([None] * 4 + [DOUBT_WINDOW]) if write else None,
        sensitive=pick([False] * 7 + [True]),
        stock_rule=pick([False] * 4 + [True]),
        timeout=pick([1.0, 1.0, 1.0, 6.0, None]),
        attempts=pick([1, 2, 3]),
        retention=pick([1800.0, 30 * 86_400.0]),
    )


@cache
def registered(terms: Terms) -> Engine:
    """An engine that only holds the tools: `act`, and `find` and `undo` where the terms call for them."""
    engine = Engine("shop", Random(0), lambda steps: None)
    registry = Registry(engine)
    common = {"python": _never_called, "input_schema": _SCHEMA, "timeout": terms.timeout, "attempts": terms.attempts}
    act: dict[str, Any] = {**common, "effect": terms.effect, "match": ["order"], "approval": terms.approval}
    if terms.effect == "write":
        act |= {"repeat": terms.repeat, "doubt_window": terms.doubt_window}
    if terms.windowed:
        act["idempotency_window"] = WINDOW
    if terms.status == "function":
        act["status"] = _ask_status
    if terms.status == "tool":
        registry.add("find", {**common, "effect": "read", "internal": True, "input_schema": True})
        act["status"] = {
            "tool": "find",
            "args": {"id": _ask_status},
            "applied": lambda reply: reply["state"] == "applied",
            "never": lambda reply: reply["state"] == "never",
            "result": lambda reply: reply["result"],
        }
    if terms.key:
        act |= {"key": ["order"], "key_window": KEY_WINDOW if terms.key == "window" else None}
    if terms.key == "undo":
        registry.add("undo", {**common, "effect": terms.undo, "match": ["order"], "repeat": "run"})
        act["undone_by"] = "undo"
    if terms.sensitive:
        act["sensitive"] = ["card"]
    if terms.stock_rule:
        act |= {"facts": {"stock": _ask_stock}, "rules": [Rule(lambda stock: stock > 0, name="in_stock")]}
    registry.add("act", act)
    return engine


# A hook that does I/O only says what it would ask. The worker carries that to the receiver.


def _ask_status(operation: Operation) -> str:
    return operation.id


def _ask_stock() -> None:
    return None


def _never_called(**arguments: Any) -> Any:
    raise AssertionError("The simulator carries each attempt to the receiver itself.")
