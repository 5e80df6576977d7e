"""Reserving stock in a SQLite table, behind a guard. `callward demo` runs this same code.

Run it with: python examples/stock_reservation.py
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import Field

from callward import Caller, Guard, Operation, Rule, ToolError

DepotName = Literal["A", "B"]
ProductCode = Annotated[str, Field(pattern=r"^P-[0-9]{2}$")]
Quantity = Annotated[int, Field(ge=1, le=10)]

TABLES = """
CREATE TABLE stock (depo, urun, miktar);
CREATE TABLE access (user, depo);
CREATE TABLE reservations (id INTEGER PRIMARY KEY, depo, urun, miktar, operation);
INSERT INTO stock VALUES ('A', 'P-17', 5), ('A', 'P-18', 0), ('B', 'P-17', 20);
INSERT INTO access VALUES ('u-17', 'A');
"""
USER = Caller("u-17", conversation="c1", turn=1, attributes={"depots": ["A"]})


class Warehouse:
    """The receiver. Its arguments are in Turkish: depo is the depot, urun the product and miktar the quantity."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with closing(sqlite3.connect(path)) as db:
            db.executescript(TABLES)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path)) as db, db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN IMMEDIATE")
            yield db

    def get_stock(self, depo: DepotName) -> dict[str, int]:
        """Tell how many of each product a depot holds."""
        with self.transaction() as db:
            return dict(db.execute("SELECT urun, miktar FROM stock WHERE depo = ?", [depo]))

    def reserve(
        self, depo: DepotName, urun: ProductCode, miktar: Quantity, caller: Caller, operation: Operation
    ) -> dict[str, Any]:
        """Reserve a quantity of a product in a depot."""
        # Access and stock may have changed since the guard looked, so the transaction has the last word.
        with self.transaction() as db:
            if not db.execute("SELECT 1 FROM access WHERE user = ? AND depo = ?", [caller.id, depo]).fetchone():
                raise ToolError("This user may not use that depot.", "forbidden")
            take = "UPDATE stock SET miktar = miktar - :n WHERE depo = :depo AND urun = :urun AND miktar >= :n"
            if not db.execute(take, {"n": miktar, "depo": depo, "urun": urun}).rowcount:
                raise ToolError("There is not enough stock.", "business_rule")
            added = db.execute("INSERT INTO reservations VALUES (NULL, ?, ?, ?, ?)", [depo, urun, miktar, operation.id])
            return {"id": added.lastrowid, "depo": depo, "urun": urun, "miktar": miktar}

    def find_reservation(self, operation: Operation) -> dict[str, Any] | None:
        """None means "not seen", which is no promise that it will not turn up."""
        with self.transaction() as db:
            find = "SELECT id, depo, urun, miktar FROM reservations WHERE operation = ?"
            row = db.execute(find, [operation.id]).fetchone()
            return dict(row) if row else None


def may_use_depot(depo: str, caller: Caller) -> bool:
    return depo in caller.attributes["depots"]


RULES = [
    Rule(
        lambda urun, stock: urun in stock,
        name="catalogue",
        field="urun",
        message={"en": "This product is not in the catalogue.", "tr": "Bu ürün katalogda yok."},
    ),
    Rule(
        lambda urun, miktar, stock: miktar <= stock[urun],
        name="stock",
        field="miktar",
        message={"en": "There is not enough stock.", "tr": "Stok yetersiz."},
    ),
]


def guard_warehouse(warehouse: Warehouse, timeout: float = 30) -> Guard:
    guard = Guard("warehouse", journal=warehouse.path.with_suffix(".journal.db"))
    guard.tool(effect="read", allow=may_use_depot, timeout=timeout)(warehouse.get_stock)
    guard.tool(
        effect="write",
        allow=may_use_depot,
        facts={"stock": warehouse.get_stock},  # read afresh for each call, and never shown to the model
        rules=RULES,
        match=["depo", "urun", "miktar"],  # the reply must be about what was asked for
        status=warehouse.find_reservation,  # asked when a reply is lost, instead of sending again
        timeout=timeout,
    )(warehouse.reserve)
    return guard


if __name__ == "__main__":
    with TemporaryDirectory() as folder, guard_warehouse(Warehouse(Path(folder, "stock.db"))) as guard:
        # The user asks for 3, and gets them. The model sends that again, then asks for 8, then quietly lowers it to 2.
        for quantity in (3, 3, 8, 2):
            outcome = guard.call("reserve", {"depo": "A", "urun": "P-17", "miktar": quantity}, USER)
            print(f"{quantity} x P-17: {outcome.status}\n  model: {outcome.as_text()}\n  user:  {outcome.for_user}")
