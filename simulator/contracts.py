"""The contracts that runs are made with. They are built as a user's are."""

from functools import cache
from random import Random
from typing import Any, NamedTuple

from callward import Operation, Rule
from callward.engine.state import Engine
from callward.runtime.registry import Registry
from simulator.world import World

KEY_WINDOW = 60.0
DOUBT_WINDOW = 300.0
APPROVAL_WINDOW = 3600.0
CARD = "card-4242"
ORDERS = ("A-11", "B-22", "C-33")
SHIPPED = ORDERS[2]
LARGEST_AMOUNT = 100
LARGEST_UNASKED = 50

_VARIANTS = 3000
_CHANGES = ("window", "window", "window length", "key", "key order", "effect", "doubt_window", "doubt_window")
_TEXT = {"type": "string"}
_PROPERTIES = {**dict.fromkeys(("order", "shop", "note", "request_id", "card"), _TEXT), "amount": {"type": "integer"}}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": ["order"]}


class Limit(NamedTuple):
    sums: bool
    """It adds up the amounts, or else counts the calls."""
    max: int
    per: str
    window: float | None
    over: str


class Terms(NamedTuple):
    """What one run's contract says, and so what its receiver does."""

    effect: str
    window: float | None
    status: str | None
    never: str | None
    """How the receiver can promise `never`: it `fences` the id for good, or only `drains` what is on its way."""
    key: str | None
    undo: str
    approval: str | None
    """`always`, or only for a `large` amount."""
    repeat: str
    doubt_window: float | None
    sensitive: bool
    rule: str | None
    """What it reads: the `stock`, the `amount` or the `order`."""
    limit: Limit | None
    declares_subject: bool
    timeout: float | None
    attempts: int
    retention: float
    change: str | None
    """What differs on some of the workers."""
    key_parts: tuple[str, ...] = ("order",)
    runs_on_approval: bool = False
    is_ever_frozen: bool = False

    def changed(self) -> "Terms":
        match self.change:
            case "window":
                return self._replace(window=None if self.window else 40.0)
            case "window length":
                return self._replace(window=400.0 if self.window == 40 else 40.0)
            case "key":
                return self._replace(key=None if self.key else "for ever")
            case "key order":
                return self._replace(key_parts=self.key_parts[::-1])
            case "effect":
                return self._replace(effect="idempotent" if self.effect == "write" else "write")
            case "doubt_window":
                return self._replace(doubt_window=None if self.doubt_window else DOUBT_WINDOW)
        return self

    def needs_approval(self, amount: int) -> bool:
        return self.approval == "always" or (self.approval == "large" and amount > LARGEST_UNASKED)


@cache
def features_of(terms: Terms) -> list[str]:
    flags = [name for name in ("window", "doubt_window", "sensitive", "declares_subject") if getattr(terms, name)]
    flags += ["runs on approval"] * terms.runs_on_approval
    names = ("effect", "status", "never", "key", "repeat", "approval", "rule", "change")
    named = [f"{name} {value}" for name in names if (value := getattr(terms, name))]
    if limit := terms.limit:
        named += [f"limit {one}" for one in (f"per {limit.per}", f"over {limit.over}", limit.sums and "sum") if one]
    return [f"contract: {feature}" for feature in flags + named]


def draw_terms(world: World) -> Terms:
    """From a fixed set, since building a contract costs more than a run."""
    return _terms(world.random.randrange(_VARIANTS))


@cache
def _terms(variant: int) -> Terms:
    pick = Random(variant).choice
    effect = pick(["write"] * 22 + ["idempotent"] * 2 + ["read"])
    write = effect == "write"
    status = None if effect == "read" else pick([None, None, "function", "tool"])
    change = pick([None] * 16 + [*_CHANGES]) if write else None
    key = pick([None] * 6 + ["for ever", "window", "undo", "undo"]) if write and change != "effect" else None
    sums = pick([True, True, False])
    limit = Limit(
        sums=sums,
        max=pick([60, 100]) if sums else pick([1, 2]),
        per=pick(["caller", "caller", "subject", "subject", "conversation", "tenant"]),
        window=pick([None, 10.0, 60.0]),
        over=pick(["refuse", "refuse", "approval"]),
    )
    limit = None if effect == "read" else pick([None, None, None, limit])
    terms = Terms(
        effect=effect,
        window=pick([40.0, 400.0] if change == "window length" else [None, None, 40.0]) if write else None,
        status=status,
        never=status and pick([None, "fences", "drains"]),
        key=key or ("for ever" if change == "key order" else None),
        undo=pick(["write", "idempotent"]),
        approval="always" if effect == "read" else pick([None] * 13 + ["always", "large", "large"]),
        repeat=pick(["ask", "run"]) if write else "run",
        doubt_window=pick([None] * 4 + [DOUBT_WINDOW]) if write else None,
        sensitive=pick([False] * 7 + [True]),
        rule=pick([None] * 13 + ["stock", "stock", "stock", "amount", "amount", "order", "order"]),
        limit=limit,
        declares_subject=bool(limit and limit.per == "subject") or pick([False, False, True]),
        timeout=pick([1.0, 1.0, 1.0, 6.0, None]),
        attempts=pick([1, 2, 3]),
        retention=pick([1800.0, 30 * 86_400.0]),
        change=change,
        key_parts=("order", "shop") if change == "key order" else ("order",),
    )
    terms = pick([terms, terms.changed()])
    runs = pick([True, False] if terms.approval else [True] + [False] * 9) and effect != "read" and not terms.sensitive
    return terms._replace(runs_on_approval=runs, is_ever_frozen=pick([True] + [False] * (3 if runs else 9)))


@cache
def registered(terms: Terms) -> Engine:
    """An engine that only holds the tools: `act`, and `find` and `undo` where the terms call for them."""
    engine = Engine("shop", Random(0), lambda steps: None)
    registry = Registry(engine)
    common = {"python": _never_called, "input_schema": _SCHEMA, "timeout": terms.timeout, "attempts": terms.attempts}
    act: dict[str, Any] = {**common, "effect": terms.effect, "match": ["order"]}
    act["approval"] = (lambda amount: amount > LARGEST_UNASKED) if terms.approval == "large" else bool(terms.approval)
    act["approval_window"] = APPROVAL_WINDOW
    if terms.runs_on_approval:
        act["on_approval"] = "run"
    if terms.effect == "write":
        act |= {"repeat": terms.repeat, "doubt_window": terms.doubt_window, "idempotency_window": terms.window}
    if terms.declares_subject and terms.effect != "read":
        act["subject"] = ["order"]
    if limit := terms.limit:
        act["limits"] = [{"max": limit.max, "per": limit.per, "over": limit.over}]
        act["limits"][0] |= {"sum": lambda amount: amount} if limit.sums else {}
        act["limits"][0] |= {"window": limit.window} if limit.window else {}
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
        act |= {"key": list(terms.key_parts), "key_window": KEY_WINDOW if terms.key == "window" else None}
    if terms.key == "undo":
        registry.add("undo", {**common, "effect": terms.undo, "match": ["order"], "repeat": "run"})
        act["undone_by"] = "undo"
    if terms.sensitive:
        act["sensitive"] = ["card"]
    if terms.rule == "amount":
        act["rules"] = [Rule(lambda amount: amount <= LARGEST_AMOUNT, name="not_too_much")]
    if terms.rule == "order":
        act["rules"] = [Rule(lambda order: order.upper() != SHIPPED, name="not_shipped")]
    if terms.rule == "stock":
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
