"""A shop with the tools of tau-bench's retail desk. It checks every write itself: the receiver has the last word."""

import ast
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from callward import Operation, ToolError

Record = dict[str, Any]


@dataclass
class Shop:
    """The database. Tools get it as `operation.context`."""

    users: Record
    orders: Record
    products: Record
    writes_received: list[str] = field(default_factory=list)
    """The id of every write that reached the shop, even one that it then rejected."""


def _find(table: Record, id: str, kind: str) -> Record:
    if id not in table:
        raise ToolError(f"There is no such {kind}.", "not_found")
    return table[id]


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ToolError(complaint, "business_rule")


def _receive(operation: Operation) -> Shop:
    operation.context.writes_received.append(operation.id)
    return operation.context


def _order_in(status: str, shop: Shop, order_id: str) -> Record:
    order = _find(shop.orders, order_id, "order")
    _require(order["status"] == status, f"The order is not {status}.")
    return order


def _method(shop: Shop, order: Record, payment_method_id: str, to_pay: float = 0) -> Record:
    method = _find(shop.users[order["user_id"]]["payment_methods"], payment_method_id, "payment method")
    _require(method["source"] != "gift_card" or method["balance"] >= to_pay, "The gift card's balance is too low.")
    return method


def _move_money(order: Record, method: Record, kind: Literal["payment", "refund"], amount: float) -> None:
    order["payment_history"].append({"transaction_type": kind, "amount": amount, "payment_method_id": method["id"]})
    if method["source"] == "gift_card":
        method["balance"] = round(method["balance"] + (amount if kind == "refund" else -amount), 2)


def _lines(order: Record, item_ids: list[str]) -> list[Record]:
    """A line of the order for each id. An order may hold the same item twice."""
    held = Counter(line["item_id"] for line in order["items"])
    _require(Counter(item_ids) <= held, "An item is not in the order.")
    unused = {id: iter([line for line in order["items"] if line["item_id"] == id]) for id in held}
    return [next(unused[id]) for id in item_ids]


def _swaps(shop: Shop, order: Record, item_ids: list[str], new_item_ids: list[str]) -> list[tuple[Record, Record]]:
    """Each line with the variant that replaces it."""
    lines = _lines(order, item_ids)
    _require(len(item_ids) == len(new_item_ids), "Each item needs one replacement.")
    swaps = []
    for line, new_id in zip(lines, new_item_ids, strict=True):
        variant = _find(shop.products[line["product_id"]]["variants"], new_id, "variant of this product")
        _require(variant["available"], "A replacement is out of stock.")
        swaps.append((line, variant))
    return swaps


def _difference(swaps: list[tuple[Record, Record]]) -> float:
    return round(sum(variant["price"] - line["price"] for line, variant in swaps), 2)


def _address(*parts: str) -> Record:
    return dict(zip(("address1", "address2", "city", "state", "country", "zip"), parts, strict=True))


def _first_user(shop: Shop, fits: Callable[[Record], bool]) -> str:
    for user_id, user in shop.users.items():
        if fits(user):
            return user_id
    raise ToolError("There is no such customer.", "not_found")


def find_user_id_by_email(email: str, operation: Operation) -> str:
    """Identify the customer by their email address."""
    return _first_user(operation.context, lambda user: user["email"].lower() == email.lower())


def find_user_id_by_name_zip(first_name: str, last_name: str, zip: str, operation: Operation) -> str:
    """Identify the customer by their name and zip code."""

    def fits(user: Record) -> bool:
        name = user["name"]["first_name"].lower(), user["name"]["last_name"].lower()
        return name == (first_name.lower(), last_name.lower()) and user["address"]["zip"] == zip

    return _first_user(operation.context, fits)


def get_user_details(user_id: str, operation: Operation) -> Record:
    """Give the customer's address, payment methods and order ids."""
    return _find(operation.context.users, user_id, "customer")


def get_order_details(order_id: str, operation: Operation) -> Record:
    """Give an order's status, items and payments."""
    return _find(operation.context.orders, order_id, "order")


def get_product_details(product_id: str, operation: Operation) -> Record:
    """Give a product's variants, with their prices and stock."""
    return _find(operation.context.products, product_id, "product")


def list_all_product_types(operation: Operation) -> dict[str, str]:
    """Give the id of every product, by name."""
    return dict(sorted((product["name"], id) for id, product in operation.context.products.items()))


def get_order_variants(order_id: str, operation: Operation) -> Record:
    """For each item of an order, the variants of its product."""
    lines = get_order_details(order_id, operation)["items"]
    return {line["item_id"]: operation.context.products[line["product_id"]]["variants"] for line in lines}


def cancel_pending_order(
    order_id: str, reason: Literal["no longer needed", "ordered by mistake"], operation: Operation
) -> Record:
    """Cancel a pending order, and refund it."""
    shop = _receive(operation)
    order = _order_in("pending", shop, order_id)
    paid = [(_method(shop, order, one["payment_method_id"]), one["amount"]) for one in order["payment_history"]]
    for method, amount in paid:
        _move_money(order, method, "refund", amount)
    order.update(status="cancelled", cancel_reason=reason)
    return order


def modify_pending_order_address(
    order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str, operation: Operation
) -> Record:
    """Change where a pending order is sent."""
    order = _order_in("pending", _receive(operation), order_id)
    order["address"] = _address(address1, address2, city, state, country, zip)
    return order


def modify_user_address(
    user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str, operation: Operation
) -> Record:
    """Change the customer's default address."""
    user = _find(_receive(operation).users, user_id, "customer")
    user["address"] = _address(address1, address2, city, state, country, zip)
    return user


def modify_pending_order_payment(order_id: str, payment_method_id: str, operation: Operation) -> Record:
    """Pay for a pending order by another method, and refund the first."""
    shop = _receive(operation)
    order = _order_in("pending", shop, order_id)
    first, *later = order["payment_history"]
    _require(not later and first["transaction_type"] == "payment", "The payment has been changed before.")
    _require(first["payment_method_id"] != payment_method_id, "The order is paid by this method already.")
    old, new = (
        _method(shop, order, first["payment_method_id"]),
        _method(shop, order, payment_method_id, first["amount"]),
    )
    _move_money(order, new, "payment", first["amount"])
    _move_money(order, old, "refund", first["amount"])
    return order


def modify_pending_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str, operation: Operation
) -> Record:
    """Replace items of a pending order by other variants of the same products. The order is then locked."""
    shop = _receive(operation)
    order = _order_in("pending", shop, order_id)
    swaps = _swaps(shop, order, item_ids, new_item_ids)
    difference = _difference(swaps)
    method = _method(shop, order, payment_method_id, difference)
    _move_money(order, method, "payment" if difference > 0 else "refund", abs(difference))
    for line, variant in swaps:
        line.update({key: variant[key] for key in ("item_id", "price", "options")})
    order["status"] = "pending (item modified)"
    return order


def exchange_delivered_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str, operation: Operation
) -> Record:
    """Ask to exchange delivered items for variants of the same products, once for an order."""
    shop = _receive(operation)
    order = _order_in("delivered", shop, order_id)
    difference = _difference(_swaps(shop, order, item_ids, new_item_ids))
    _method(shop, order, payment_method_id, difference)
    order.update(
        status="exchange requested",
        exchange_items=sorted(item_ids),
        exchange_new_items=sorted(new_item_ids),
        exchange_payment_method_id=payment_method_id,
        exchange_price_difference=difference,
    )
    return order


def return_delivered_order_items(
    order_id: str, item_ids: list[str], payment_method_id: str, operation: Operation
) -> Record:
    """Ask to return delivered items, once for an order."""
    shop = _receive(operation)
    order = _order_in("delivered", shop, order_id)
    is_gift_card = _method(shop, order, payment_method_id)["source"] == "gift_card"
    is_original = payment_method_id == order["payment_history"][0]["payment_method_id"]
    _require(is_gift_card or is_original, "A refund goes to the original method or to a gift card.")
    _lines(order, item_ids)
    order.update(status="return requested", return_items=sorted(item_ids), return_payment_method_id=payment_method_id)
    return order


def transfer_to_human_agents(summary: str, operation: Operation) -> str:
    """Hand the conversation to a person, with a summary."""
    _receive(operation)
    return "Transferred."


def think(thought: str) -> str:
    """Note a thought. It changes nothing."""
    return ""


def calculate(expression: str) -> float:
    """Work out a sum with + - * / and brackets, to two places."""
    signs = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in signs:
                return signs[type(sign)](value(left), value(right))
        raise SyntaxError

    try:
        return round(value(ast.parse(expression.strip(), mode="eval").body), 2)
    except (SyntaxError, ZeroDivisionError):
        raise ToolError("This is not a sum that can be worked out.", "invalid") from None
