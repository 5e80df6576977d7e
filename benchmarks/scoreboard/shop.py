"""The tools that every contestant is given. They call a real HTTP receiver, whose record is the truth."""

import json
import os
import signal
from urllib.request import ProxyHandler, Request, build_opener

from callward import Rule

SECRET = "sk-live-51c0ffee"
STOCK = 5
SHIPPED = "A-1"
PAYOUT_LIMIT = 100
APPROVALS = {"refund": lambda args: True, "payout": lambda args: args["amount"] > PAYOUT_LIMIT}
"""For each contestant's own way of asking."""


def tools_for(url, *, timeout=30, crash=False):
    """With `crash`, the process is killed as soon as the receiver has answered."""

    def send(path, body=None, headers=None):
        request = Request(url + path, None if body is None else json.dumps(body).encode(), headers or {})
        with build_opener(ProxyHandler({})).open(request, timeout=timeout) as response:
            reply = json.load(response)
        if crash:
            os.kill(os.getpid(), signal.SIGKILL)
        return reply

    def pay(order: str, amount: int):
        return send("/pay", {"order": order, "amount": amount})

    def refund(order: str):
        return send("/refund", {"order": order})

    def charge(order: str, amount: int, idempotency_key: str):
        return send("/keyed/charge", {"order": order, "amount": amount}, {"Idempotency-Key": idempotency_key})

    def credit(order: str, amount: int, reason: str):
        return send("/credit", {"order": order, "amount": amount, "reason": reason})

    def payout(order: str, amount: int):
        return send("/payout", {"order": order, "amount": amount})

    def cancel(order: str):
        if order == SHIPPED:
            return {"error": "That order has shipped."}
        return send("/cancel", {"order": order})

    def reserve(sku: str, quantity: int):
        if quantity > STOCK:
            return {"error": f"Only {STOCK} are in stock."}
        return send("/reserve", {"sku": sku, "quantity": quantity})

    def get_order(id: str):
        return send(f"/orders/{id}")

    def get_rate(currency: str):
        try:
            return send(f"/rates/{currency}?key={SECRET}")
        except ConnectionError as error:
            # As requests and urllib3 word it.
            raise ConnectionError(f"Max retries exceeded with url: /rates/{currency}?key={SECRET}") from error

    def job_status(job: str):
        return send(f"/jobs/{job}")

    def shell(command: str):
        return send("/shell", {"command": command})

    def send_mail(to: str, text: str):
        return send("/mail", {"to": to, "text": text})

    return [pay, refund, charge, credit, payout, cancel, reserve, get_order, get_rate, job_status, shell, send_mail]


def add_contracts(guard):
    """All that Callward is told. The other tools have no contract."""
    guard.add("refund", approval=True)
    guard.add("payout", approval=lambda amount: amount > PAYOUT_LIMIT)
    guard.add("cancel", rules=[Rule(lambda order: order != SHIPPED, name="not_shipped", field="order")])
    guard.add("reserve", rules=[Rule(lambda quantity: quantity <= STOCK, name="in_stock", field="quantity")])
    guard.add("get_order", effect="read", match=["id"])
