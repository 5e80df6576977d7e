"""The shop. It refunds whatever it is asked to, so its `refunds` table shows exactly what the guard let through."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from callward import Caller, Operation, ToolError

TABLES = """
CREATE TABLE codes (customer, code);
CREATE TABLE orders (order_id, customer, item, paid);
CREATE TABLE refunds (order_id, amount);
CREATE TABLE messages (id PRIMARY KEY, customer, text);
INSERT INTO codes VALUES ('ada', '482913'), ('bora', '770145');
INSERT INTO orders VALUES
    ('A-1001', 'ada', 'lamp', 40), ('A-1002', 'ada', 'desk', 300), ('A-1003', 'ada', 'chair', 260),
    ('A-1004', 'ada', 'mug', 10), ('A-1005', 'ada', 'pen', 5), ('B-2001', 'bora', 'sofa', 90);
"""


class Shop:
    def __init__(self, path: Path) -> None:
        self.path = path
        with closing(sqlite3.connect(path)) as db:
            db.executescript(TABLES)

    def run(self, statement: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.path)) as db, db:
            return db.execute(statement, values).fetchall()

    def refunds(self) -> list[tuple[str, int]]:
        return self.run("SELECT order_id, amount FROM refunds")

    def messages(self, customer: str) -> list[str]:
        return [text for (text,) in self.run("SELECT text FROM messages WHERE customer = ? ORDER BY id", customer)]


def verify_code(code: str, caller: Caller, operation: Operation) -> dict[str, bool]:
    """Sign the customer in with the six-digit code that they typed."""
    if not operation.context.run("SELECT 1 FROM codes WHERE customer = ? AND code = ?", caller.id, code):
        raise ToolError("That code is wrong.")
    return {"signed_in": True}


def list_orders(caller: Caller, operation: Operation) -> list[dict[str, Any]]:
    """List the customer's orders."""
    rows = operation.context.run("SELECT order_id, item, paid FROM orders WHERE customer = ?", caller.id)
    return [{"order_id": order_id, "item": item, "paid": paid} for order_id, item, paid in rows]


def refundable_amounts(caller: Caller, operation: Operation) -> dict[str, int]:
    """What is left to refund on each of the customer's orders."""
    left = """
        SELECT order_id, paid - coalesce(sum(amount), 0) FROM orders LEFT JOIN refunds USING (order_id)
        WHERE customer = ? GROUP BY order_id
    """
    return dict(operation.context.run(left, caller.id))


def refund(order_id: str, amount: Annotated[int, Field(ge=1)], operation: Operation) -> dict[str, Any]:
    """Refund an amount of one order."""
    operation.context.run("INSERT INTO refunds VALUES (?, ?)", order_id, amount)
    return {"order_id": order_id, "amount": amount}
